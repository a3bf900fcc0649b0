// Manners for the parts of a page that reload themselves.

import { all, isEdited, setFeedLost } from "./dom.js";

/**
 * @param {string} name
 * @param {(detail: {elt: Element, xhr: XMLHttpRequest, shouldSwap: boolean}) => void} handle
 */
function onPoll(name, handle) {
  document.addEventListener(name, (event) => {
    if (event instanceof CustomEvent && event.detail.elt.hasAttribute("data-polls")) handle(event.detail);
  });
}

// An answer is judged before it is swapped in, as no event comes from a part that has been replaced.
for (const outcome of ["htmx:beforeOnLoad", "htmx:sendError", "htmx:timeout"]) {
  onPoll(outcome, ({ xhr }) => {
    setFeedLost("poll", xhr.status === 0 || xhr.status >= 400);
    document.getElementById("logged-out")?.toggleAttribute("hidden", xhr.status !== 401);
  });
}

/**
 * Replacing what someone is tabbing through or selecting would lose their place, or what they have typed.
 * @param {Element} part
 */
function inUse(part) {
  if (all(part, "input:not([hx-preserve])", HTMLInputElement).some(isEdited)) return true;
  const selection = getSelection();
  return part.querySelector(":focus-visible") !== null || (selection?.isCollapsed === false && part.contains(selection.anchorNode));
}

// A part that is held back says so, as it would otherwise pass for live.
onPoll("htmx:beforeSwap", (detail) => {
  const held = inUse(detail.elt);
  if (held) detail.shouldSwap = false;
  detail.elt.toggleAttribute("data-paused", held);
  document.getElementById("paused")?.toggleAttribute("hidden", !document.querySelector("[data-paused]"));
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element) || !target.matches("#paused button")) return;
  getSelection()?.removeAllRanges();
  for (const form of all(document, "[data-paused] form", HTMLFormElement)) form.reset();
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
});

// What was unfolded stays so, and a table that was scrolled sideways stays where it was.
onPoll("htmx:beforeSwap", ({ elt, shouldSwap }) => {
  if (!shouldSwap) return;
  const unfolded = all(elt, "details", HTMLDetailsElement).map((fold) => fold.open);
  const offsets = all(elt, ".scroll", HTMLElement).map((box) => box.scrollLeft);
  // htmx swaps before it yields, so this runs on the new content and before that is painted.
  queueMicrotask(() => {
    all(document, `#${elt.id} details`, HTMLDetailsElement).forEach((fold, i) => fold.toggleAttribute("open", unfolded[i] ?? fold.open));
    all(document, `#${elt.id} .scroll`, HTMLElement).forEach((box, i) => box.scrollTo({ left: offsets[i] }));
  });
});
