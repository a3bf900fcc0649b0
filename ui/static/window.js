// Helps with a limit's time zone: offers the browser's, and shows when the window next resets.

import { all, element, localTime } from "./dom.js";

/** @param {HTMLElement} notes beside the zone's field, with the address that works out the reset */
export function explainWindow(notes) {
  const form = notes.closest("form");
  const [zone, length] = ["timeZone", "window"].map((name) => form?.elements.namedItem(name));
  const [offer] = all(notes, "button", HTMLButtonElement);
  const [reset] = all(notes, "p", HTMLParagraphElement);
  if (!(zone instanceof HTMLInputElement && length instanceof HTMLInputElement)) return;
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  let asking = new AbortController();

  const show = async () => {
    offer.hidden = zone.value.trim() === own;
    asking.abort();
    asking = new AbortController();
    const query = new URLSearchParams({ window: length.value, timeZone: zone.value.trim() });
    const next = await fetch(`${notes.dataset.nextReset}?${query}`, { signal: asking.signal })
      .then((answer) => answer.json())
      .catch(() => ({})); // saving the form says what is wrong
    reset.hidden = !next.at;
    if (reset.hidden) return;
    const here = localTime(new Date(next.at));
    reset.lastElementChild?.replaceWith(element("span", "", `${next.there} ${next.zone}`, here === next.there ? "" : ` (${here} ${own})`));
  };

  offer.lastElementChild?.replaceChildren(own);
  offer.addEventListener("click", () => {
    zone.value = own;
    zone.dispatchEvent(new Event("input", { bubbles: true }));
  });
  zone.addEventListener("input", show);
  length.addEventListener("input", show);
  show();
}
