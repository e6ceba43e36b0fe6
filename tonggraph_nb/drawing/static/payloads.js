// The types of the data that Python sends. drawing/playback.py documents each field.

/**
 * @typedef {object} StylesPayload
 * @property {string[]} colors
 * @property {number[]} widths
 * @property {string[]} captions
 */

/**
 * @typedef {object} ScenePayload
 * @property {string} [svg]
 * @property {number[]} [origin]
 * @property {number} [serial]
 * @property {string} [fit_key]
 * @property {string} [placeholder]
 * @property {boolean} [is_static]
 */

/**
 * @typedef {object} DeltaPayload
 * @property {ArrayBufferView<ArrayBuffer>} offsets
 * @property {ArrayBufferView<ArrayBuffer>} indices
 * @property {ArrayBufferView<ArrayBuffer>} values
 * @property {ArrayBufferView<ArrayBuffer>} style_codes
 */

/**
 * @typedef {object} FramesPayload
 * @property {number} serial
 * @property {boolean} converged
 * @property {number[]} update_counts
 * @property {number[]} step_counts
 * @property {string} counter_suffix
 * @property {number[]} update_indices
 * @property {[arrowIndex: number, label: string][]} updates
 * @property {DeltaPayload} residuals
 * @property {DeltaPayload} beliefs
 * @property {DeltaPayload} messages
 * @property {number[]} message_offsets
 * @property {[label: string, level: number][]} legend
 */

/**
 * @typedef {object} ChangesPayload
 * @property {string} title
 * @property {string[]} level_labels
 * @property {number[]} levels
 * @property {string[]} descriptions
 */

/**
 * @typedef {object} BarsPayload
 * @property {(number | null)[]} [exact_marginals]
 * @property {number[]} [exact_captions]
 * @property {[intermediate: string, final: string]} descriptions
 */

/**
 * @typedef {object} ClassesPayload
 * @property {Record<string, number[]>} [nodes]
 * @property {Record<string, number[]>} [bars]
 * @property {Record<string, number[]>} [arrows]
 * @property {BarsPayload} [values]
 * @property {ChangesPayload} [changes]
 */

/**
 * @typedef {object} PlayerState
 * @property {StylesPayload} styles
 * @property {ScenePayload} scene
 * @property {FramesPayload | {serial?: undefined}} frames Empty while there is no result.
 * @property {ClassesPayload} classes
 * @property {boolean} [readonly]
 */

/**
 * @typedef {object} DownloadMessage
 * @property {string} name
 * @property {string} content
 * @property {boolean} copy
 */

/**
 * @typedef {(
 *   | {type: "observe", node: number, row: number}
 *   | {type: "select", node: number}
 *   | {type: "arrow", arrow: number}
 *   | {type: "move", node: number, offset: number[]}
 *   | {type: "step", delta: number}
 *   | {type: "playhead", frames_serial: number, frame_index: number}
 *   | {type: "painted" | "removed"}
 * )} PlayerEvent
 */

/**
 * The part of anywidget's model interface that the widgets use.
 *
 * @template State The synchronised traits.
 * @template Event The messages to Python.
 * @template [Message=never] The messages from Python.
 * @typedef {object} WidgetModel
 * @property {<Name extends keyof State>(name: Name) => State[Name]} get
 * @property {(eventName: string, listener: (message: Message) => void) => void} on
 * @property {(event: Event) => void} send
 */

/**
 * @typedef {WidgetModel<PlayerState, PlayerEvent & {serial?: number}, DownloadMessage>} PlayerModel
 */

export {};
