// @ts-check
// Turns chunks of output into the last lines of it.

import {count} from './format.js';

/** @typedef {{container_id: string, stderr: boolean, offset: number, data: string}} Chunk Its data is base64. */
/** @typedef {{key: number, container: string, kind: 'stdout' | 'stderr' | 'gap', text: string, returned?: boolean}} Line */

export const MAX_LINES = 2000;

/** A longer line is broken. */
const MAX_LENGTH = 1000;

/** Terminals' codes for colour and movement, for titles and links, and for character sets. */
const ESCAPES = /\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0AB])/g;

const PIECES = new RegExp(`[^\r\n]{1,${MAX_LENGTH}}\n?|[\r\n]`, 'gu');

export class Lines {
  /** @type {Line[]} */
  kept = [];
  /** How many there have been. */
  total = 0;
  /** @type {Map<string, {offset: number, open?: Line, decoder?: TextDecoder}>} Only a stream in mid-line has the last two. */
  #streams = new Map();

  /** @param {boolean} midway the first chunks are not the first that were written */
  constructor(midway = false) {
    this.midway = midway;
  }

  /** @param {Chunk} chunk */
  add({container_id: container, stderr, offset, data}) {
    const name = `${container} ${stderr}`;
    let {offset: read, open, decoder} = this.#streams.get(name) ?? {offset: this.midway ? offset : 0};
    // A chunk that was sent again overlaps what has been read.
    const binary = atob(data ?? '').slice(Math.max(read - offset, 0));
    const bytes = new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
    if (!bytes.length) return;
    if (offset > read) {
      this.#begin(container, 'gap').text = `${count(offset - read, 'byte')} missing: past the node’s limit, or no longer kept`;
      [read, open, decoder] = [offset, undefined, undefined];
    }
    if (open && open.key < this.total - this.kept.length) open = undefined;
    decoder ??= new TextDecoder();
    for (const piece of decoder.decode(bytes, {stream: true}).replace(ESCAPES, '').match(PIECES) ?? []) {
      // What follows a carriage return takes the place of its line, which is how progress bars are drawn.
      if (piece === '\r') {
        if (open) open.returned = true;
        continue;
      }
      if (open?.returned && piece !== '\n') [open.text, open.returned] = ['', false];
      if (!open || (open.text.length >= MAX_LENGTH && piece !== '\n')) open = this.#begin(container, stderr ? 'stderr' : 'stdout');
      open.text += piece.replace(/\n$/, '');
      if (piece.endsWith('\n')) open = undefined;
    }
    const whole = bytes.at(-1) === 10;
    this.#streams.set(name, {offset: read + bytes.length, open, decoder: whole ? undefined : decoder});
    this.kept.splice(0, this.kept.length - MAX_LINES);
  }

  /** @type {(container: string, kind: Line['kind']) => Line} */
  #begin(container, kind) {
    const line = {key: this.total++, container, kind, text: ''};
    this.kept.push(line);
    return line;
  }
}
