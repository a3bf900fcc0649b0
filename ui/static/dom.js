// Helpers that the page scripts share. Text only ever enters a page as text.

/**
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
export function all(root, selector, type) {
  return [...root.querySelectorAll(selector)].filter((node) => node instanceof type).map((node) => /** @type {T} */ (node));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/**
 * Tells whether a control holds something other than what the page came with.
 * @param {Element} control
 */
export function isEdited(control) {
  if (control instanceof HTMLSelectElement) {
    const initial = [...control.options].findIndex((option) => option.defaultSelected);
    return control.selectedIndex > -1 && control.selectedIndex !== Math.max(initial, 0);
  }
  if (control instanceof HTMLInputElement && ["checkbox", "radio"].includes(control.type)) return control.checked !== control.defaultChecked;
  return (control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement) && control.value !== control.defaultValue;
}

/**
 * Writes a time in the viewer's zone, as 2030-11-11 12:00:01.
 * @param {Date} date
 */
export function localTime(date) {
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

/**
 * This page's address with some of its query changed; "" removes a name.
 * @param {Record<string, string>} changes
 */
export function here(changes) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url.href;
}

const lostFeeds = new Set();

/**
 * Shows the banner while any feed is lost.
 * @param {string} feed
 * @param {boolean} lost
 */
export function setFeedLost(feed, lost) {
  if (lost) lostFeeds.add(feed);
  else lostFeeds.delete(feed);
  document.getElementById("offline")?.toggleAttribute("hidden", lostFeeds.size === 0);
}
