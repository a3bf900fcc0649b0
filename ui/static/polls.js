// Manners for the parts of a page that reload themselves.

import { all, setFeedLost } from "./dom.js";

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
 * Replacing what someone is tabbing through or selecting would lose their place.
 * @param {Element} part
 */
function inUse(part) {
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
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
});

// A table that was scrolled sideways stays where it was.
onPoll("htmx:beforeSwap", ({ elt, shouldSwap }) => {
  const offsets = all(elt, ".scroll", HTMLElement).map((box) => box.scrollLeft);
  if (!shouldSwap || !offsets.some(Boolean)) return;
  // htmx swaps before it yields, so this runs on the new content and before that is painted.
  queueMicrotask(() => all(document, `#${elt.id} .scroll`, HTMLElement).forEach((box, i) => box.scrollTo({ left: offsets[i] })));
});
