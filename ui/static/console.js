// What every page does: local times, the theme, polling manners and form helpers.

import { all, localTime, setFeedLost } from "./dom.js";
import "./rows.js";

/** @param {ParentNode} root */
function localiseTimes(root) {
  for (const time of all(root, "time", HTMLTimeElement)) {
    const date = new Date(time.dateTime);
    time.textContent = localTime(date);
    time.title = date.toString();
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
function remember(name, value) {
  document.cookie = `sluice_${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

function toggleTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  remember("theme", root.dataset.theme);
  dispatchEvent(new Event("themechange"));
}

/**
 * Shows a field only while another has one of some values. A hidden field is not sent.
 * @param {HTMLFormElement} form
 */
function showRelevantFields(form) {
  for (const holder of all(form, '[data-when*="="]', HTMLElement)) {
    const [name, values] = (holder.dataset.when ?? "").split("=");
    const deciding = form.elements.namedItem(name);
    holder.hidden = deciding instanceof HTMLSelectElement && !values.split(",").includes(deciding.value);
    for (const control of holder.querySelectorAll("input, select")) control.toggleAttribute("disabled", holder.hidden);
  }
}

/** @param {HTMLInputElement} local typed in the viewer's zone, beside a hidden field in UTC */
function bindLocalTime(local) {
  const utc = local.form?.elements.namedItem(local.dataset.utc ?? "");
  if (!(utc instanceof HTMLInputElement)) return;
  if (utc.value) local.value = localTime(new Date(utc.value)).slice(0, 16).replace(" ", "T");
  local.addEventListener("input", () => (utc.value = local.value && new Date(local.value).toISOString()));
}

/** @param {HTMLButtonElement} button */
async function copy(button) {
  const text = button.previousElementSibling;
  if (!text) return;
  // The clipboard is closed to pages on plain HTTP; the selection serves there.
  getSelection()?.selectAllChildren(text);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent ?? "");
  button.textContent = button.dataset.copy ?? "";
}

/**
 * @param {string} name
 * @param {(detail: {elt: Element, successful: boolean, shouldSwap: boolean}) => void} handle
 */
function onPoll(name, handle) {
  document.addEventListener(name, (event) => {
    if (event instanceof CustomEvent && event.detail.elt.hasAttribute("data-polls")) handle(event.detail);
  });
}

onPoll("htmx:afterRequest", ({ successful }) => setFeedLost("poll", !successful));
// Replacing what someone is tabbing through or selecting would lose their place.
onPoll("htmx:beforeSwap", (detail) => {
  const selection = getSelection();
  if (detail.elt.querySelector(":focus-visible") || (selection && !selection.isCollapsed && detail.elt.contains(selection.anchorNode))) {
    detail.shouldSwap = false;
  }
});
document.addEventListener("htmx:afterSwap", () => localiseTimes(document));

localiseTimes(document);
document.getElementById("theme")?.addEventListener("click", toggleTheme);
for (const button of all(document, "#language", HTMLElement)) {
  button.addEventListener("click", () => {
    remember("language", button.lang);
    location.assign(location.pathname + location.search);
  });
}
for (const local of all(document, "[data-utc]", HTMLInputElement)) bindLocalTime(local);
for (const button of all(document, "[data-copy]", HTMLButtonElement)) button.addEventListener("click", () => copy(button));
for (const form of document.forms) {
  showRelevantFields(form);
  form.addEventListener("change", () => showRelevantFields(form));
  form.addEventListener("submit", (event) => {
    if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  });
}
all(document, "[aria-invalid]", HTMLElement)[0]?.focus();

addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
  const search = all(document, '[type="search"]', HTMLInputElement).at(-1);
  if (event.key === "/" && !typing && search) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Escape") {
    for (const menu of all(document, ".menu", HTMLDetailsElement)) menu.open = false;
  }
});
