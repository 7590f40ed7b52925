/* global report, byId, element, time */
/* exported drawFlame */
"use strict";

/** @typedef {{name: string, own: boolean, ms: number, parent?: Cell, children: Map<string, Cell>}} Cell */

/**
 * Draws the stalls' paths, root at the top. Choosing a cell widens it.
 * @param {Float64Array} waited Milliseconds for each of `report.paths`.
 */
function drawFlame(waited) {
  const ROW = 21;
  /** @type {Cell} */
  const root = { name: "all stalls", own: false, ms: 0, children: new Map() };
  report.paths.forEach(({ names, own }, index) => {
    if (waited[index] === 0) return;
    let cell = root;
    root.ms += waited[index];
    names.forEach((name, depth) => {
      const child = cell.children.get(name) ?? { name, own: false, ms: 0, parent: cell, children: new Map() };
      cell.children.set(name, child);
      child.ms += waited[index];
      child.own ||= depth === own;
      cell = child;
    });
  });

  const flame = byId("flame");
  /** @type {(widest: Cell, takeFocus: boolean) => void} */
  const draw = (widest, takeFocus) => {
    let rows = 0;
    /** @type {(cell: Cell, row: number, left: number, width: number) => HTMLElement} */
    const put = (cell, row, left, width) => {
      const button = element("button", cell.own ? "own" : "", `${cell.name}  ${time(cell.ms)}`);
      button.title = `${cell.name}: ${time(cell.ms)}, ${((100 * cell.ms) / root.ms).toFixed(1)}% of the waiting`;
      Object.assign(button.style, { top: `${row * ROW}px`, left: `${left * 100}%`, width: `${width * 100}%` });
      button.addEventListener("click", () => draw(cell, true));
      rows = Math.max(rows, row + 1);
      return flame.appendChild(button);
    };
    /** @type {(cell: Cell, row: number, left: number) => void} */
    const putChildren = (cell, row, left) => {
      for (const child of [...cell.children.values()].sort((a, b) => b.ms - a.ms)) {
        const width = child.ms / widest.ms;
        if (width < 0.003) return;
        put(child, row, left, width);
        putChildren(child, row + 1, left);
        left += width;
      }
    };
    flame.replaceChildren();
    const line = [widest];
    while (line[0].parent) line.unshift(line[0].parent);
    const buttons = line.map((cell, row) => put(cell, row, 0, 1));
    putChildren(widest, line.length, 0);
    flame.style.height = `${rows * ROW}px`;
    if (takeFocus) buttons.at(-1)?.focus();
  };
  if (root.ms > 0) {
    draw(root, false);
  } else {
    flame.replaceChildren(element("p", "dim", "No stall in the selection."));
    flame.style.height = "";
  }
}
