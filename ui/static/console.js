// What every page does: local times, the theme, the language and form helpers.

import { all, element, isEdited, localTime } from "./dom.js";
import { onPage, redraw } from "./forms.js";
import "./polls.js";
import "./rows.js";
import { explainWindow } from "./window.js";

/**
 * Names the viewer's zone by its offset on that date, as UTC+8.
 * @param {Date} date
 */
function zoneAt(date) {
  const parts = new Intl.DateTimeFormat("en", { timeZoneName: "shortOffset" }).formatToParts(date);
  return parts.find((part) => part.type === "timeZoneName")?.value.replace("GMT", "UTC");
}

/** @param {ParentNode} root */
function localiseTimes(root) {
  for (const time of all(root, "time", HTMLTimeElement)) {
    const date = new Date(time.dateTime);
    time.textContent = localTime(date) + (time.closest("[data-zoned]") ? ` ${zoneAt(date)}` : "");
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
  let shown = utc.value && localTime(new Date(utc.value)).slice(0, 16).replace(" ", "T");
  // A time that was left alone keeps its seconds.
  const send = () => {
    if (local.value !== shown) utc.value = local.value && new Date(local.value).toISOString();
    shown = local.value;
  };
  local.defaultValue = shown;
  local.value = shown;
  local.addEventListener("input", send);
  // After Back, the browser fills in the visible field alone, and fires no input.
  local.form?.addEventListener("submit", send);
  local.after(element("p", "help", Intl.DateTimeFormat().resolvedOptions().timeZone));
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

document.addEventListener("htmx:afterSwap", () => localiseTimes(document));
document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element && target.closest("button");
  if (!button) return;
  if (button.id === "theme") {
    toggleTheme();
  } else if (button.id === "language") {
    remember("language", button.lang);
    redraw(button);
  } else if (button.dataset.copy) {
    copy(button);
  }
});

onPage(() => {
  localiseTimes(document);
  for (const local of all(document, "[data-utc]", HTMLInputElement)) bindLocalTime(local);
  for (const notes of all(document, "[data-next-reset]", HTMLElement)) explainWindow(notes);
  for (const form of document.forms) {
    showRelevantFields(form);
    form.addEventListener("change", () => showRelevantFields(form));
  }
  all(document, "[aria-invalid]", HTMLElement)[0]?.focus();
});
// After Back, the browser fills in what was typed and chosen before, and fires no event.
addEventListener("pageshow", () => {
  [...document.forms].forEach(showRelevantFields);
  for (const control of all(document, "[name], [data-utc]", HTMLElement).filter(isEdited)) {
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
});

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
