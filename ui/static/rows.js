// Rows of fields, as for headers: there is always an empty one to type in, and any other can be removed.

import { all } from "./dom.js";

document.addEventListener("input", ({ target }) => {
  const last = target instanceof HTMLInputElement && target.closest(".rows > :last-child");
  if (!last) return;
  const empty = /** @type {Element} */ (last.cloneNode(true));
  for (const input of all(empty, "input", HTMLInputElement)) {
    input.value = "";
    input.removeAttribute("id");
  }
  last.after(empty);
});

document.addEventListener("click", ({ target }) => {
  const row = target instanceof HTMLButtonElement && target.closest(".rows > :not(:last-child)");
  if (!row) return;
  row.nextElementSibling?.querySelector("input")?.focus();
  row.dispatchEvent(new Event("input", { bubbles: true }));
  row.remove();
});
