// One chart: its lines, the figures above it, and the tip under the cursor.

import { element, here, localTime } from "./dom.js";
import { drawMarks, palette, seconds } from "./marks.js";

/** @import { Frame, Line, Plot, Point } from "./types.js" */

/**
 * @typedef {object} Measure
 * @property {string} label
 * @property {string} colour a custom property
 * @property {(point: Point | undefined, span: number) => number | null} of span is the seconds counted
 * @property {boolean} [always] drawn even if it is all zero
 * @property {boolean} [peak] a period is told by its highest value, and not by its sum
 * @property {boolean} [filled]
 * @property {boolean} [dashed]
 * @property {boolean} [lastWeek]
 * @property {string} [scale] for what is no rate; its axis is on the right
 */

const week = 7 * 24 * 3600;
// A time label is centred on its tick, so half of "23:59:59" lies beyond the last one.
const labelOverhang = 28;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

/**
 * @param {Record<string, string>} words
 * @param {boolean} latency
 * @returns {Measure[]}
 */
function measuresOf(words, latency) {
  if (latency) {
    return [
      { label: "p50", colour: "--pass", of: (p) => p?.p50Ms ?? null, always: true, peak: true },
      { label: "p99", colour: "--errors", of: (p) => p?.p99Ms ?? null, always: true, peak: true },
      { label: `${words.lastWeek} p99`, colour: "--muted", of: (p) => p?.p99Ms ?? null, peak: true, dashed: true, lastWeek: true },
    ];
  }
  /** @type {(field: "pass" | "block" | "shadow" | "errors") => Measure["of"]} */
  const rate = (field) => (p, span) => (p?.[field] ?? 0) / span;
  return [
    { label: words.pass, colour: "--pass", of: rate("pass"), always: true, filled: true },
    { label: words.block, colour: "--block", of: rate("block"), always: true, filled: true },
    { label: words.shadow, colour: "--shadow", of: rate("shadow"), dashed: true },
    { label: words.errors, colour: "--errors", of: rate("errors") },
    { label: words.found, colour: "--text", of: (p) => p?.found ?? null, peak: true, scale: "found" },
    { label: words.peak, colour: "--pass", of: (p, span) => (span > 1 ? (p?.peakPass ?? 0) : null), peak: true, dashed: true },
    { label: words.lastWeek, colour: "--muted", of: rate("pass"), dashed: true, lastWeek: true },
  ];
}

/**
 * @param {Point[]} points
 * @param {number} shift
 */
const byTime = (points, shift) => new Map(points.map((p) => [seconds(p.time) + shift, p]));

export class Chart {
  /** @type {Plot | undefined} */
  #plot;
  /** @type {{frame: Frame, line: Line, points: Map<number, Point>} | undefined} */
  #shown;
  #holder = element("div", "plot");
  #figures = element("div", "figures");
  #tip = element("div", "tip card");
  #resizes = new ResizeObserver(() => this.#plot?.setSize(this.#size()));

  /**
   * @param {Line} line
   * @param {{lead: boolean, still?: boolean, latency: boolean, words: Record<string, string>}} options a still chart leads nowhere
   */
  constructor(line, options) {
    this.options = options;
    this.measures = measuresOf(options.words, options.latency);
    const title = element(options.lead || options.still ? "span" : "a", "", line.name ?? options.words.total);
    if (title.tagName === "A") title.setAttribute("href", here({ by: line.kind, name: line.name ?? "", page: "", q: "" }));
    this.#tip.hidden = true;
    this.card = element("section", "card chart", element("header", "", element("h2", "", title), this.#figures), this.#holder, this.#tip);
    this.card.dataset.series = line.name ?? line.kind;
    this.#resizes.observe(this.#holder);
  }

  destroy() {
    this.#resizes.disconnect();
    this.#plot?.destroy();
    this.card.remove();
  }

  /**
   * @param {Frame} frame
   * @param {Line} line
   */
  show(frame, line) {
    const step = frame.stepSeconds;
    const until = seconds(frame.until);
    const times = Array.from({ length: (seconds(frame.to) - seconds(frame.from)) / step }, (_, i) => seconds(frame.from) + i * step);
    const [points, lastWeek] = [byTime(line.points, 0), byTime(line.lastWeek ?? [], week)];
    // The newest step of a live chart has been counted only in part.
    const spanAt = (/** @type {number} */ t) => (frame.live ? Math.max(Math.min(step, until - t), 1) : step);
    const columns = this.measures.map((m) => times.map((t) => (m.lastWeek ? m.of(lastWeek.get(t), step) : m.of(points.get(t), spanAt(t)))));
    this.#shown = { frame, line, points };
    const plot = (this.#plot ??= this.#create());
    plot.batch(() => {
      this.measures.forEach((m, i) => (plot.series[i + 1].show = m.always || columns[i].some(Boolean)));
      plot.setData([times, ...columns]);
    });
    const figures = frame.live ? this.#figuresAt(plot, times.length - 1) : this.#totals(plot, step);
    this.#figures.replaceChildren(...figures);
  }

  #size() {
    return { width: this.#holder.clientWidth, height: this.options.lead ? 260 : 170 };
  }

  /** @param {number} value */
  #text(value, format = exact) {
    return format.format(value) + (this.options.latency ? " ms" : "");
  }

  /**
   * @param {Plot} plot
   * @param {number} index
   */
  #figuresAt(plot, index) {
    return this.#figuresOf(plot, (_measure, values) => values[index]);
  }

  /**
   * @param {Plot} plot
   * @param {number} step the seconds that each rate is of
   */
  #totals(plot, step) {
    const figures = this.#figuresOf(plot, (m, values) => {
      const known = values.filter((value) => value != null);
      if (m.peak) return known.length > 0 ? Math.max(...known) : null;
      return Math.round(known.reduce((sum, rate) => sum + rate * step, 0));
    });
    return [element("span", "", this.options.latency ? this.options.words.highest : this.options.words.inAll), ...figures];
  }

  /**
   * @param {Plot} plot
   * @param {(measure: Measure, values: (number | null | undefined)[]) => number | null | undefined} pick
   */
  #figuresOf(plot, pick) {
    return this.measures.flatMap((m, i) => {
      if (!plot.series[i + 1].show) return [];
      const value = pick(m, Array.from(plot.data[i + 1]));
      const figure = element("span", "figure", `${m.label} `, element("b", "", value == null ? "–" : this.#text(value)));
      figure.style.setProperty("--swatch", `var(${m.colour})`);
      return [figure];
    });
  }

  #create() {
    const threshold = () => (this.options.latency ? undefined : this.#shown?.line.threshold);
    const axis = { stroke: () => palette("--muted"), font: "11px Inter, system-ui, sans-serif", ticks: { show: false }, grid: { stroke: () => palette("--line"), width: 1 } };
    return new uPlot(
      {
        ...this.#size(),
        padding: [18, labelOverhang, 0, 0],
        legend: { show: false },
        cursor: { y: false, points: { show: false }, drag: { setScale: false, x: !this.options.still }, sync: { key: "traffic" } },
        scales: {
          y: {
            // A limit far above the traffic stays off the chart, which it would flatten.
            range: (_plot, _min, max) => [0, Math.max(max ?? 0, (threshold() ?? 0) <= 4 * max ? (threshold() ?? 0) : 0, 1) * 1.08],
          },
          // With no range, its axis takes no room.
          found: { range: (_plot, _min, max) => (max > 0 ? [0, max * 1.3] : [null, null]) },
        },
        axes: [
          { ...axis, size: 28, space: 64, values: (_plot, ticks, _axis, _space, gap) => ticks.map((t) => tickText(t, gap)) },
          { ...axis, size: this.options.latency ? 60 : 44, space: 34, values: (_plot, ticks) => ticks.map((v) => this.#text(v, compact)) },
          { ...axis, scale: "found", side: 1, size: 36, space: 34, grid: { show: false } },
        ],
        series: [
          {},
          ...this.measures.map((m) => ({
            scale: m.scale ?? "y",
            stroke: () => palette(m.colour),
            fill: m.filled ? () => palette(m.colour, 0.12) : undefined,
            dash: m.dashed ? [4, 4] : undefined,
            width: m.dashed ? 1 : 1.5,
            points: { show: false },
          })),
        ],
        hooks: {
          draw: [(plot) => this.#shown && drawMarks(plot, this.#shown.frame, threshold(), this.options.words)],
          setCursor: [(plot) => this.#showTip(plot)],
          setSelect: [(plot) => plot.over.matches(":hover") && zoom(plot)],
        },
      },
      [[]],
      this.#holder,
    );
  }

  /** @param {Plot} plot */
  #showTip(plot) {
    const { idx, left = -1 } = plot.cursor;
    this.#tip.hidden = idx == null || !plot.over.matches(":hover");
    if (idx == null || this.#tip.hidden || !this.#shown) return;
    const time = plot.data[0][idx];
    const near = this.#shown.frame.releases.filter((r) => Math.abs(plot.valToPos(seconds(r.time), "x") - left) < 12);
    const blockers = Object.entries(this.#shown.points.get(time)?.blockedBy ?? {}).sort((a, b) => b[1] - a[1]);
    this.#tip.replaceChildren(
      element("b", "", localTime(new Date(time * 1000))),
      ...this.#figuresAt(plot, idx),
      ...blockers.slice(0, 6).map(([rule, n]) => element("span", "muted", `${rule}: ${exact.format(n)}`)),
      ...near.slice(0, 4).map((r) => element("span", "", element("b", "", `v${r.version} `), `${r.actor}: ${r.reason}`)),
    );
    const x = plot.over.offsetLeft + left + 12;
    this.#tip.style.top = "44px";
    this.#tip.style.left = `${x > this.card.clientWidth / 2 ? x - this.#tip.offsetWidth - 14 : x + 14}px`;
  }
}

/**
 * @param {number} time
 * @param {number} gap seconds between ticks
 */
function tickText(time, gap) {
  const text = localTime(new Date(time * 1000));
  return gap < 60 ? text.slice(11) : gap >= 86400 || text.endsWith("00:00:00") ? text.slice(5, 10) : text.slice(11, 16);
}

/** @param {Plot} plot */
function zoom(plot) {
  const { left, width } = plot.select;
  if (width < 8) return;
  const at = (/** @type {number} */ x, /** @type {(n: number) => number} */ round) => new Date(round(plot.posToVal(x, "x")) * 1000).toISOString();
  location.href = here({ from: at(left, Math.floor), to: at(left + width, (t) => Math.ceil(t) + 1), range: "" });
}
