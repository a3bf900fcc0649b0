// The preview of a change: draws its charts as they arrive, and sends a chosen period in UTC.

import { Chart } from "./chart.js";
import { all, element, localTime } from "./dom.js";
import { seconds } from "./marks.js";

/** @import { Frame, Line } from "./types.js" */

/**
 * See record.RuleForecast.
 * @typedef {object} Forecast
 * @property {number} stepSeconds
 * @property {number} [perSecond]
 * @property {{time: string, requests: number, refused: number, refusedThen: number, peak: number}[]} points
 */

/** @type {Map<HTMLElement, {chart: Chart, show: () => void}>} */
const drawn = new Map();

/**
 * @param {HTMLElement} holder
 * @param {Record<string, string>} words
 */
function draw(holder, words) {
  /** @type {{from: string, to: string, rule: Forecast}} */
  const { from, to, rule } = JSON.parse(holder.dataset.forecast ?? "");
  const step = rule.stepSeconds;
  const iso = (/** @type {number} */ steps) => new Date(steps * step * 1000).toISOString();
  // Traffic that began late in the period gets the whole width.
  const last = Math.ceil(seconds(to) / step);
  const first = Math.min(Math.max(Math.floor(seconds(from) / step), seconds(rule.points[0].time) / step - 1), last - 6);
  /** @type {Line} */
  const line = {
    kind: "rule",
    threshold: rule.perSecond,
    points: rule.points.map((p) => ({ time: p.time, pass: p.requests - p.refused, block: p.refused, shadow: p.refusedThen, errors: 0, peakPass: p.peak, peakBlock: 0 })),
  };
  /** @type {Frame} */
  const frame = { whole: true, live: true, from: iso(first), to: iso(last), until: to, stepSeconds: step, lines: [line], pages: 1, releases: [], degraded: [] };
  const chart = new Chart(line, { lead: false, still: true, latency: false, words });
  holder.append(chart.card);
  drawn.set(holder, { chart, show: () => chart.show(frame, line) });
  chart.show(frame, line);
}

function drawArrivals() {
  for (const [holder, { chart }] of drawn) {
    if (!holder.isConnected && drawn.delete(holder)) chart.destroy();
  }
  for (const panel of all(document, ".forecast [data-words]", HTMLElement)) {
    for (const holder of all(panel, "[data-forecast]:empty", HTMLElement)) draw(holder, JSON.parse(panel.dataset.words ?? ""));
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    panel.querySelector("[data-bound] + [data-period]")?.before(element("span", "muted", zone));
    for (const input of all(panel, "[data-bound]", HTMLInputElement)) {
      if (input.dataset.time) input.value ||= localTime(new Date(input.dataset.time)).slice(0, 16).replace(" ", "T");
    }
  }
}

/**
 * @param {string} name
 * @param {(box: HTMLElement, detail: {elt: Element, parameters: Record<string, string>}) => void} handle
 */
function onRequest(name, handle) {
  document.addEventListener(name, (event) => {
    const box = event instanceof CustomEvent && event.detail.elt.closest(".forecast");
    if (box) handle(box, event.detail);
  });
}

onRequest("htmx:configRequest", (box, { elt, parameters }) => {
  for (const input of elt.hasAttribute("data-period") ? all(box, "[data-bound]", HTMLInputElement) : []) {
    parameters[input.dataset.bound ?? ""] = input.value && new Date(input.value).toISOString();
  }
});
for (const failure of ["htmx:responseError", "htmx:sendError", "htmx:timeout"]) {
  onRequest(failure, (box) => {
    const text = Object.assign(document.createElement("p"), { className: "error", textContent: box.dataset.failed });
    for (const stale of box.querySelectorAll(":scope > p, .finding")) stale.remove();
    box.append(text);
  });
}
document.addEventListener("htmx:afterSettle", drawArrivals);
addEventListener("themechange", () => drawn.forEach(({ show }) => show()));
drawArrivals();
