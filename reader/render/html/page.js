/* global report, safepoints, byId, element, time, counted, clockAt, drawFlame, makeTimeline, makePercentiles */
"use strict";

function showVerdict() {
  document.title = `${report.label}: ttsp report`;
  byId("label").append(report.label);
  byId("label").className = report.verdict;
  byId("headline").append(report.headline);
  byId("details").append(
    ...report.details.map((text) => element("p", "", text)),
    ...report.jvms.map((text) => element("p", "dim", text)),
  );
  if (report.stopped !== null) {
    /** @type {(name: string, className: string, ms: number) => HTMLElement[]} */
    const share = (name, className, ms) => {
      const bar = element("i", className);
      bar.style.width = `${(100 * ms) / (report.work + report.waiting)}%`;
      return [element("span", "", name), element("span", "", time(ms)), bar];
    };
    const rows = [...share("GC and VM work", "work", report.work), ...share("waiting for threads", "waited", report.waiting)];
    byId("stopped").append(element("div", "shares", element("b", "", report.stopped), ...rows));
  }
  byId("stopped").append(...report.remarks.map((text) => element("p", "", text)));
}

function showFindings() {
  const shown = report.findings.filter((finding, index) => !finding.minor || index < 3).slice(0, 50);
  shown.forEach((finding, index) => {
    const facts = element("dl", "");
    /** @type {(name: string, ...lines: HTMLElement[]) => void} */
    const fact = (name, ...lines) => {
      if (lines.length > 0) facts.append(element("dt", "", name), element("dd", "", ...lines));
    };
    if (finding.thread !== null) fact("thread", element("p", "", finding.thread));
    fact("where", ...finding.where.map(([own, text]) => element("p", own ? "code own" : "code", text)));
    fact("why", element("p", "", finding.why));
    fact("fix", ...finding.fix.map(([kind, text]) => element("p", "", element("b", "", `${kind}: `), text)));
    const title = element("b", "", `#${index + 1} ${finding.title}`);
    const cost = element("span", "dim", (finding.minor ? "minor; " : "") + finding.cost);
    const card = element("details", "", element("summary", "", title, cost), facts);
    card.toggleAttribute("open", index < 2 && !finding.minor);
    byId("findings").append(card);
  });
  const rest = report.findings.length - shown.length;
  if (rest > 0) byId("findings").append(element("p", "dim", `${counted(rest, "smaller finding")}: --format json has them all.`));
}

/** @returns {import("uplot")[]} */
function showCharts() {
  const { began, waited, frozen, operation, path, within } = safepoints;
  /** @type {[number, number]} */
  const whole = [report.runs[0].from, report.runs[report.runs.length - 1].to];
  const waitsOnly = /** @type {HTMLInputElement} */ (byId("waits-only"));
  let selected = whole;
  /** The position of the longest wait in the selection, which the keyboard zooms towards. */
  let focus = whole[0];

  /** @type {(from: number, length: number) => void} */
  const zoom = (from, length) => {
    length = Math.min(Math.max(length, 1), whole[1] - whole[0]);
    const min = Math.min(Math.max(from, whole[0]), whole[1] - length);
    timeline.setScale("x", { min, max: min + length });
  };

  /** @type {(i: number) => HTMLElement} */
  const row = (i) => {
    const button = element("button", "", clockAt(began(i), 1));
    button.title = "Select this safepoint";
    button.addEventListener("click", () => {
      zoom(began(i) - frozen(i) / 2, 2 * frozen(i));
      byId("timeline").focus();
    });
    const { name, provoked } = operation(i);
    const lengths = [waited(i), frozen(i) - waited(i), frozen(i)].map(time);
    return element("tr", "", ...[button, ...lengths, provoked ? "provoked" : name].map((cell) => element("td", "", cell)));
  };

  /** @type {(from: number, to: number) => void} */
  const select = (from, to) => {
    selected = [from, to];
    const [first, end] = within(from, to);
    const byPath = new Float64Array(report.paths.length);
    /** @type {number[]} */
    const worst = [];
    let [allWaited, allFrozen, longest] = [0, 0, 0];
    for (let i = first; i < end; i++) {
      const wait = waited(i) || 0;
      allWaited += wait;
      allFrozen += frozen(i);
      longest = Math.max(longest, waitsOnly.checked ? wait : frozen(i));
      if (path(i) < byPath.length) byPath[path(i)] += wait;
      if (worst.length < 8 || wait > waited(worst[7])) {
        worst.splice(worst.findLastIndex((other) => waited(other) >= wait) + 1, 0, i);
        worst.length = Math.min(worst.length, 8);
      }
    }
    focus = worst.length > 0 ? began(worst[0]) + frozen(worst[0]) / 2 : (from + to) / 2;
    const runs = report.runs.filter((run) => run.from < to && run.to > from);
    const zone = runs[0]?.clock === "wall" ? " UTC" : "";
    const source = report.runs.length === 1 ? "" : runs.length === 1 ? ` of ${runs[0].name}` : ` (${runs.length} runs, end to end)`;
    const cost = Number.isNaN(waited(worst[0] ?? 0)) ? "" : `, ${time(allWaited)} of it waiting`;
    byId("selection").textContent =
      `${clockAt(from, 1)} to ${clockAt(to, 1)}${zone}${source}: ` +
      `${counted(end - first, "safepoint")}, ${time(allFrozen)} frozen${cost}.`;
    byId("worst").replaceChildren(...worst.map(row));
    drawFlame(byPath);
    queueMicrotask(() => timeline.setScale("y", { min: 0, max: 1.05 * longest || 1 }));
  };

  const timeline = makeTimeline(whole, () => waitsOnly.checked, select);
  byId("claim-name").append(report.gcLog ? "what the GC log claims" : "GC pause");
  byId("provoked-key").hidden = !report.operations.some(({ provoked }) => provoked);
  byId("reset").addEventListener("click", () => zoom(whole[0], Infinity));
  waitsOnly.addEventListener("change", () => select(...selected));
  byId("timeline").addEventListener("keydown", (event) => {
    const [from, length] = [selected[0], selected[1] - selected[0]];
    /** @type {Record<string, [number, number] | undefined>} */
    const moves = {
      "+": [focus - length / 4, length / 2],
      "=": [focus - length / 4, length / 2],
      "-": [from - length / 2, length * 2],
      ArrowLeft: [from - length / 4, length],
      ArrowRight: [from + length / 4, length],
      0: [whole[0], Infinity],
    };
    const move = moves[event.key];
    if (!move || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    zoom(...move);
  });
  return [timeline, makePercentiles()];
}

{
  const theme = document.documentElement.classList;
  theme.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
  document.querySelector("main")?.removeAttribute("hidden");
  showVerdict();
  showFindings();
  byId("explorer").hidden = safepoints.count === 0;
  const charts = safepoints.count === 0 ? [] : showCharts();
  byId("theme").addEventListener("click", () => {
    theme.toggle("dark");
    for (const chart of charts) chart.redraw(false);
  });
}
