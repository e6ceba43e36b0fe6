// The entry module of an exported page: a player for the state that is embedded as JSON.

import { decodeBase64 } from "./base64.js";
import { Player } from "./player.js";

/** @import { PlayerState } from "./payloads.js" */

/** @param {string} id */
function getPageElement(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {PlayerState} */
const state = JSON.parse(getPageElement("state").textContent, (_, value) =>
  value?.base64 === undefined ? value : decodeBase64(value.base64),
);
new Player({ get: (name) => state[name], on() {}, send() {} }, getPageElement("player"));
