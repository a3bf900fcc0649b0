// The traffic page: keeps the frames that the console pushes, and hands them to the charts.

import { Chart } from "./chart.js";
import { all, here, localTime, setFeedLost } from "./dom.js";

/** @import { Frame } from "./types.js" */

const silenceMs = 5000;
const retryMs = 1000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const root = byId("charts");
/** @type {Record<string, string>} */
const words = JSON.parse(root.dataset.words ?? "{}");
const query = new URLSearchParams(location.search);
/** @type {Map<string, Chart>} */
let charts = new Map();
/** @type {Frame | undefined} */
let shown;

/**
 * Slides what is shown forward to the end of an update.
 * @param {Frame} view
 * @param {Frame} update
 */
function advance(view, update) {
  const from = Date.parse(view.from) + Date.parse(update.to) - Date.parse(view.to);
  /** @type {<T extends {time: string}>(old: T[], fresh: T[]) => T[]} */
  const splice = (old, fresh) => old.filter(({ time }) => from <= Date.parse(time) && Date.parse(time) < Date.parse(update.from)).concat(fresh);
  view.lines.forEach((line, i) => (line.points = splice(line.points, update.lines[i].points)));
  view.releases = splice(view.releases, update.releases);
  view.degraded = splice(view.degraded, update.degraded);
  Object.assign(view, { from: new Date(from).toISOString(), to: update.to, until: update.until });
}

/** @param {Frame} view */
function draw(view) {
  const before = charts;
  charts = new Map();
  view.lines.forEach((line, i) => {
    const key = `${line.kind}:${line.name}`;
    const chart = before.get(key) ?? new Chart(line, { lead: i === 0, latency: query.get("show") === "latency", words });
    before.delete(key);
    charts.set(key, chart);
  });
  for (const gone of before.values()) gone.destroy();
  [...charts.values()].forEach((chart, i) => {
    const [holder, place] = i === 0 ? [byId("lead-chart"), 0] : [byId("chart-grid"), i - 1];
    if (holder.children[place] !== chart.card) holder.insertBefore(chart.card, holder.children[place] ?? null);
  });
  [...charts.values()].forEach((chart, i) => chart.show(view, view.lines[i]));
  byId("quiet").hidden = view.lines.some((line) => line.points.length > 0);
  const unit = query.get("show") === "latency" ? "" : words[view.stepSeconds];
  // Totals are of whole steps, which may reach beyond the period that was asked for.
  const covered = view.live ? "" : `${localTime(new Date(view.from))} – ${localTime(new Date(view.to))}`;
  byId("unit").textContent = [covered, unit].filter(Boolean).join(" · ");
  drawPager(view.pages);
}

/** @param {number} pages */
function drawPager(pages) {
  const pager = document.getElementById("chart-pages");
  if (!pager) return;
  const page = Math.min(Number(query.get("page") ?? 1), pages);
  const [previous, next] = all(pager, "a", HTMLAnchorElement);
  pager.hidden = pages < 2;
  Object.assign(previous, { hidden: page === 1, href: here({ page: String(page - 1) }) });
  Object.assign(next, { hidden: page === pages, href: here({ page: String(page + 1) }) });
  all(pager, "span", HTMLElement)[0].textContent = words.page.replace("%d", String(page)).replace("%d", String(pages));
}

/** @param {boolean} lost */
function showFeed(lost) {
  const cause = byId("logged-out").hidden ? words.lost : words.loggedOut;
  const [tone, text] = lost ? ["bad", cause] : query.get("from") || query.get("to") ? ["", words.fixed] : ["good", words.live];
  const badge = byId("feed");
  if (badge.textContent !== text) Object.assign(badge, { className: `badge ${tone}`, textContent: text });
  root.classList.toggle("stale", lost);
  setFeedLost("charts", lost);
}

function connect() {
  const url = new URL(root.dataset.socket ?? "", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  // A frozen console or a dead network closes nothing, so silence counts too.
  let watchdog = setTimeout(lose, silenceMs);
  function lose() {
    clearTimeout(watchdog);
    socket.onclose = socket.onmessage = null;
    socket.close();
    showFeed(true);
    setTimeout(connect, retryMs);
  }
  socket.onclose = lose;
  socket.onmessage = (message) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(lose, silenceMs);
    showFeed(false);
    /** @type {Frame} */
    const frame = JSON.parse(message.data);
    if (frame.whole) shown = frame;
    else if (shown && frame.lines) advance(shown, frame);
    else return;
    if (!document.hidden) draw(shown);
  };
}

const redraw = () => shown && draw(shown);
addEventListener("themechange", redraw);
document.addEventListener("visibilitychange", redraw);
connect();
