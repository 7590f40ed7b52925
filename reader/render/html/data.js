/* exported report, safepoints, byId, element, time, counted, clockAt */
"use strict";

/**
 * @typedef {{from: number, to: number, shift: number, steps: [number, number][],
 *   clock: "wall" | "uptime" | "count", name: string}} Stretch
 * @typedef {{title: string, place: string, minor: boolean, cost: string, thread: string | null,
 *   where: [boolean, string][], why: string, fix: [string, string][]}} Finding
 * @typedef {{verdict: string, label: string, headline: string, details: string[], jvms: string[],
 *   stopped: string | null, work: number, waiting: number, remarks: string[],
 *   findings: Finding[], operations: {name: string, provoked: boolean}[], runs: Stretch[], gcLog: boolean,
 *   paths: {names: string[], own: number | null}[], millionths: number[], waited: number[], frozen: number[]}} Data
 */

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Strings become text nodes, never markup.
 * @type {(tag: string, className: string, ...children: (string | Node)[]) => HTMLElement}
 */
const element = (tag, className, ...children) => {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
};

/** @type {Data} */
const report = JSON.parse(byId("data").textContent ?? "");

/** Every safepoint, by index in the order of the timeline. Times are milliseconds; an unknown one is NaN. */
const safepoints = (() => {
  const SIZE = 26;
  const text = atob(byId("safepoints").textContent ?? "");
  byId("safepoints").remove();
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const view = new DataView(bytes.buffer);
  const count = bytes.length / SIZE;
  /** @type {(i: number) => number} */
  const began = (i) => view.getFloat64(i * SIZE, true);
  /** @type {(offset: number) => (i: number) => number} */
  const length = (offset) => (i) => view.getFloat32(i * SIZE + offset, true);
  const frozen = length(12);
  /** @type {(position: number) => number} */
  const firstFrom = (position) => {
    let [low, high] = [0, count];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (began(middle) < position) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return {
    count,
    began,
    waited: length(8),
    frozen,
    claimed: length(16),
    /** @type {(i: number) => number} An index into `report.paths`, out of range if it is no stall. */
    path: (i) => view.getUint32(i * SIZE + 20, true),
    /** @type {(i: number) => Data["operations"][number]} */
    operation: (i) => report.operations[view.getUint16(i * SIZE + 24, true)],
    /** @type {(from: number, to: number) => [number, number]} The first index, and the one after the last. */
    within: (from, to) => {
      const first = firstFrom(from);
      return [first > 0 && began(first - 1) + frozen(first - 1) > from ? first - 1 : first, firstFrom(to + 1e-3)];
    },
  };
})();

/** @type {(ms: number) => string} */
const time = (ms) => {
  if (Number.isNaN(ms)) return "?";
  const [value, unit] = ms >= 999.5 ? [ms / 1000, "s"] : ms >= 0.9995 || ms === 0 ? [ms, "ms"] : [ms * 1000, "us"];
  return `${Number(value.toPrecision(3))} ${unit}`;
};

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/**
 * A position on the timeline, read on its run's clock as finely as `step` needs.
 * @type {(position: number, step: number) => string}
 */
const clockAt = (position, step) => {
  const run = report.runs.findLast((run) => run.from <= position) ?? report.runs[0];
  const reading = position + (run.steps.findLast(([from]) => from <= position)?.[1] ?? run.shift);
  if (run.clock === "count") return `#${Math.round(reading)}`;
  if (run.clock === "uptime") return `${(reading / 1000).toFixed(step < 1000 ? 3 : 0)}s`;
  const text = new Date(Math.floor(reading + 1e-3)).toISOString();
  const day = run.to - run.from >= 86_400_000 ? `${text.slice(5, 10)} ` : "";
  return day + text.slice(11, step < 1000 ? 23 : step < 60_000 ? 19 : 16);
};
