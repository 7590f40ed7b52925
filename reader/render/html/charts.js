/* global uPlot, report, safepoints, byId, time, clockAt */
/* exported makeTimeline, makePercentiles */
"use strict";

/** @type {(name: string) => string} */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** @type {(options: import("uplot").Axis) => import("uplot").Axis} */
const axis = (options) => ({
  stroke: () => colour("dim"),
  grid: { stroke: () => colour("rule"), width: 1 },
  ticks: { show: false },
  ...options,
});

/** @type {(chart: import("uplot"), parent: HTMLElement) => void} */
const keepWidth = (chart, parent) => {
  new ResizeObserver(() => chart.setSize({ width: parent.clientWidth, height: chart.height })).observe(parent);
};

/**
 * A bar a safepoint. Where several share a column of pixels, it shows the longest freeze and the longest wait.
 * @param {[number, number]} whole
 * @param {() => boolean} waitsOnly
 * @param {(from: number, to: number) => void} onSelect
 * @returns {import("uplot")}
 */
function makeTimeline(whole, waitsOnly, onSelect) {
  const { began, waited, frozen, claimed, operation, within } = safepoints;
  /** @type {(chart: import("uplot")) => [number, number]} */
  const shown = ({ scales: { x } }) => [x.min ?? whole[0], x.max ?? whole[1]];

  /** @type {(chart: import("uplot")) => void} */
  const drawBars = (chart) => {
    const { ctx, bbox } = chart;
    const [from, to] = shown(chart);
    const [first, end] = within(from, to);
    const [column, perMs] = [3 * devicePixelRatio, bbox.width / (to - from)];
    const [work, wait, provoked, ink] = ["work", "waited", "provoked", "ink"].map(colour);
    /** @type {(i: number, fill: string, ms: number, height?: number) => void} */
    const bar = (i, fill, ms, height) => {
      if (Number.isNaN(ms)) return;
      const top = Math.min(chart.valToPos(ms, "y", true), bbox.top + bbox.height - 1);
      const width = Math.max(column, report.runs[0].clock === "count" ? 0.8 * perMs : frozen(i) * perMs);
      ctx.fillStyle = fill;
      ctx.fillRect(bbox.left + (began(i) - from) * perMs, top, width, height ?? bbox.top + bbox.height - top);
    };
    /** @type {number[][]} */
    const [freezes, waits] = [[], []];
    for (let i = first; i < end; ) {
      let [longest, latest] = [i, i];
      for (const next = began(i) + column / perMs; i < end && began(i) <= next; i++) {
        if (frozen(i) > frozen(longest)) longest = i;
        if (waited(i) > waited(latest)) latest = i;
      }
      if (!waitsOnly()) freezes.push(longest);
      waits.push(latest);
    }
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, 0, bbox.width + column, bbox.top + bbox.height);
    ctx.clip();
    for (const i of freezes) bar(i, work, frozen(i));
    for (const i of waits) bar(i, operation(i).provoked ? provoked : wait, waited(i));
    for (const i of freezes) bar(i, ink, claimed(i), 2 * devicePixelRatio);
    ctx.fillStyle = ink;
    for (const run of report.runs.slice(1)) ctx.fillRect(bbox.left + (run.from - from) * perMs, 0, 1, ctx.canvas.height);
    ctx.restore();
  };

  const parent = byId("timeline");
  const seconds = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800, 2592000];
  const chart = new uPlot(
    {
      width: parent.clientWidth,
      height: 230,
      padding: [10, 44, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false } },
      series: [{}, { paths: () => null, points: { show: false } }],
      scales: { x: { time: false }, y: { auto: false, range: (_, min, max) => [min ?? 0, max ?? 1] } },
      axes: [
        axis({
          size: 30,
          space: 110,
          incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, ...seconds.map((s) => s * 1000)],
          values: (_, ticks, _index, _space, step) => ticks.map((tick) => clockAt(tick, step)),
        }),
        axis({ size: 64, values: (_, ticks) => ticks.map(time) }),
      ],
      hooks: {
        draw: [drawBars],
        setScale: [(chart, scale) => scale === "x" && onSelect(...shown(chart))],
      },
    },
    [whole, [null, null]],
    parent,
  );
  keepWidth(chart, parent);
  return chart;
}

/** @returns {import("uplot")} */
function makePercentiles() {
  // One step to the right is one more nine. The worst stands where the count of safepoints puts it.
  const last = Math.log10(Math.max(safepoints.count, 10));
  const points = report.millionths
    .map((millionths, index) => ({ index, nines: millionths === 1e6 ? last : -Math.log10(1 - millionths / 1e6) }))
    .filter(({ index, nines }) => nines < last || index === report.millionths.length - 1);
  /** @type {(ns: number[]) => (number | null)[]} */
  const line = (ns) => points.map(({ index }) => (ns[index] > 0 ? ns[index] / 1e6 : null));
  /** @type {(nines: number) => string} */
  const percent = (nines) => (nines >= last ? "worst" : `${Number((100 - 100 * 10 ** -nines).toFixed(4))}%`);
  /** @type {(label: string, name: string) => import("uplot").Series} */
  const series = (label, name) => ({
    label,
    width: 2,
    stroke: () => colour(name),
    points: { show: false },
    value: (_, ms) => (ms === null ? "" : time(ms)),
  });
  const parent = byId("percentiles");
  const nines = [0, 1, 2, 3, 4, 5, 6].filter((tick) => tick < last - 0.35);
  const chart = new uPlot(
    {
      width: parent.clientWidth,
      height: 210,
      cursor: { y: false, drag: { x: false } },
      scales: { x: { time: false }, y: { distr: 3 } },
      series: [
        { label: "percentile", value: (_, nines) => (nines === null ? "" : percent(nines)) },
        series("frozen", "work"),
        series("waited", "waited"),
      ],
      axes: [
        axis({ size: 30, splits: () => [...nines, last], values: (_, ticks) => ticks.map(percent) }),
        axis({
          size: 64,
          splits: (_, _index, min, max) => [-5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5].map((e) => 10 ** e).filter((ms) => ms >= min * 0.99 && ms <= max),
          filter: (_, ticks) => ticks,
          values: (_, ticks) => ticks.map(time),
        }),
      ],
    },
    [points.map(({ nines }) => nines), line(report.frozen), line(report.waited)],
    parent,
  );
  keepWidth(chart, parent);
  return chart;
}
