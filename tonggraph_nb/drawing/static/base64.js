// Binary data that arrives inside JSON.

/** @param {string} text */
export function decodeBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}
