// Sends every form that posts from the page itself, and draws the answer in place. So the browser's history
// holds nothing to send again, and a form that could not be sent is still there as it was typed. Nothing
// typed is ever put in the browser's storage: a rule or a channel may hold a secret.

import { all } from "./dom.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

// Asks for a redirect as a 204, and for a failure as a notice; see web/inplace.go.
const inPlace = { "Sluice-In-Place": "1" };
// Longer than the console gives a call, so that its own answer comes first.
const patienceMs = 40_000;

/** @type {WeakSet<HTMLFormElement>} forms that differ from what a reload would show */
const typedIn = new WeakSet();
let sending = false;
let mayLeave = false;

// Attributes, since a field named "method" or "action" hides the form's property.
const posts = (/** @type {HTMLFormElement} */ form) => form.getAttribute("method") === "post";
const target = (/** @type {HTMLFormElement} */ form) => form.getAttribute("action") ?? location.pathname + location.search;
const typedForms = () => [...document.forms].filter((form) => typedIn.has(form));
const reviewForm = () => document.getElementById("review")?.closest("form");
const controls = (/** @type {HTMLFormElement} */ form) => /** @type {Control[]} */ ([...form.querySelectorAll("input, select, textarea")]);

/**
 * Runs setUp now, and for each page that is drawn in place.
 * @param {() => void} setUp
 */
export function onPage(setUp) {
  setUp();
  addEventListener("pagechange", setUp);
}

/**
 * Finds the form of this page that takes the place of one of the page before.
 * @param {HTMLFormElement} old
 */
function successor(old) {
  const shape = (/** @type {HTMLFormElement} */ form) => [target(form), ...controls(form).map((control) => control.name)].join("\n");
  return [...document.forms].find((form) => shape(form) === shape(old));
}

/**
 * The console cannot send a file back, so it marks the field of one that is still to be used.
 * @param {Control} control
 */
const keepsFile = (control) => control.matches("[data-keeps-file]");

/**
 * @param {HTMLFormElement} old
 * @param {(control: Control) => boolean} wanted
 */
function carryOver(old, wanted) {
  const form = successor(old);
  if (!form) return;
  typedIn.add(form);
  const before = controls(old);
  controls(form).forEach((control, i) => {
    const source = before[i];
    if (!wanted(control)) return;
    if (control instanceof HTMLInputElement && source instanceof HTMLInputElement) control.checked = source.checked;
    if (control.type !== "file") control.value = source.value;
    if (control instanceof HTMLInputElement && source instanceof HTMLInputElement && keepsFile(control)) control.files = source.files;
  });
}

/**
 * The console never sends a secret back, so its field comes with no value. A wrong password is typed anew.
 * @param {Control} control
 */
const holdsSecret = (control) => control.matches('input[name]:not([value], [type="checkbox"], .gate [autocomplete="current-password"])');

/**
 * Replaces the page with the answer from url, and keeps what was typed in its other forms.
 * @param {Document} page
 * @param {string} url
 * @param {boolean} refused
 * @param {HTMLFormElement} [sent]
 */
function draw(page, url, refused, sent) {
  const others = typedForms().filter((form) => form !== sent);
  const unpublished = sent && typedIn.has(sent);
  const secret = document.getElementById("secret");
  // The page's address stays one that can be reloaded, which the answer's may not be.
  for (const form of all(page, 'form[method="post"]:not([action])', HTMLFormElement)) form.setAttribute("action", url);
  document.documentElement.lang = page.documentElement.lang;
  htmx.swap(document.body, page.documentElement.outerHTML, { swapStyle: "innerHTML", settleDelay: 0 });
  for (const form of others) carryOver(form, () => true);
  if (sent) carryOver(sent, (control) => keepsFile(control) || (refused && holdsSecret(control)));
  // A new token is shown only once, and may not have been copied yet.
  if (secret && (refused || !sent)) document.querySelector("main")?.prepend(secret);
  const review = reviewForm();
  if (review && unpublished) typedIn.add(review);
  dispatchEvent(new Event("pagechange"));
  showOutcome();
}

/** Brings into view what the answer has to say, unless that is a mistake in a field, which has the focus. */
function showOutcome() {
  if (document.querySelector("[aria-invalid], .file-editor.ace_focus")) return;
  const urgent = [...document.querySelectorAll("#review [role=alert], #findings, main .notice.bad[role=alert], #secret")].at(-1);
  const notice = urgent ?? document.querySelector("main:not(:has(#review)) .notice[role=status]");
  if (!notice) return;
  notice.closest("#review")?.querySelector(":scope > .actions")?.scrollIntoView({ block: "nearest" });
  notice.scrollIntoView({ block: "nearest" });
}

/** @param {string} address */
function leaveFor(address) {
  const [from, to] = [new URL(location.href), new URL(address, location.href)];
  mayLeave = true;
  location.assign(to);
  // Going to a part of this very page loads nothing.
  if (to.hash && to.pathname + to.search === from.pathname + from.search) location.reload();
}

/**
 * Asks for a page and draws it, or else says beside the button why not.
 * @param {string} url
 * @param {Element} button
 * @param {{form: HTMLFormElement, body: FormData | URLSearchParams}} [sent]
 */
async function visit(url, button, sent) {
  sending = true;
  document.getElementById("unsent")?.remove();
  button.setAttribute("aria-busy", "true");
  let page = new Document();
  let refused = true;
  try {
    const request = { method: sent ? "POST" : "GET", body: sent?.body, headers: inPlace, signal: AbortSignal.timeout(patienceMs) };
    const answer = await fetch(url, request);
    const next = answer.headers.get("Location");
    if (next) return leaveFor(next);
    refused = !answer.ok;
    page = new DOMParser().parseFromString(await answer.text(), "text/html");
  } catch {
    // The empty page leads to the notice that there was no answer.
  }
  sending = false;
  button.removeAttribute("aria-busy");
  if (page.getElementById("no-answer")) draw(page, url, refused, sent?.form);
  else explain(page.getElementById("unsent"), button);
}

/**
 * @param {Element | null} notice the console's own, if it was the console that answered
 * @param {Element} button
 */
function explain(notice, button) {
  const noAnswer = all(document, "#no-answer", HTMLTemplateElement)[0].content.children[0];
  const shown = document.importNode(notice ?? noAnswer, true);
  const beside = button.closest("main :is(.actions, table, form.inline), main form.stack > *, main form");
  if (beside) beside.before(shown);
  else document.querySelector("main")?.prepend(shown);
  shown.scrollIntoView({ block: "nearest" });
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [submitter]
 */
function contents(form, submitter) {
  const fields = new FormData(form, submitter);
  if (form.getAttribute("enctype") === "multipart/form-data") return { form, body: fields };
  return { form, body: new URLSearchParams([...fields].map(([name, value]) => [name, String(value)])) };
}

/**
 * Shows this page again, as after a change of language, with all that was typed in it.
 * @param {Element} button
 */
export function redraw(button) {
  if (sending) return;
  const address = location.pathname + location.search;
  const review = reviewForm();
  if (review && typedIn.has(review)) {
    // With no button, such a form is only reviewed.
    visit(target(review), button, contents(review));
  } else if (typedForms().length > 0 || document.getElementById("secret")) {
    visit(address, button);
  } else {
    location.assign(address);
  }
}

// A style sheet in the body would be away for a moment with each page that is drawn, while scripts take measures.
onPage(() => {
  const kept = all(document.head, "link", HTMLLinkElement).map((link) => link.href);
  for (const link of all(document.body, "link", HTMLLinkElement)) {
    if (!kept.includes(link.href)) document.head.append(link.cloneNode());
  }
});

document.addEventListener("input", (event) => {
  const form = event.target instanceof Element && event.target.closest("form");
  if (form && posts(form)) typedIn.add(form);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !posts(form) || event.defaultPrevented) return;
  event.preventDefault();
  if (sending || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const { submitter } = event;
  visit(submitter?.getAttribute("formaction") ?? target(form), submitter ?? form, contents(form, submitter));
});

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  // After a quick answer, the second half of a double click would press whatever is there now.
  if (event.detail > 1 && event.target.closest('form button:not([type="button"])')) event.preventDefault();
  // The link beside a review's buttons is Cancel.
  if (event.target.closest("#review .actions > a")) mayLeave = true;
});

addEventListener("beforeunload", (event) => {
  const review = reviewForm();
  if (review && typedIn.has(review) && !mayLeave) event.preventDefault();
});

// A browser may keep a page that was left, with its form as it was before it was carried out.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted && mayLeave) location.reload();
});
