// The rule file's editor: Ace in place of a text area, which still is what the form sends.

import { all, element } from "./dom.js";
import { onPage } from "./forms.js";

// Ace would otherwise add its styles inline, which the content security policy forbids.
ace.config.set("useStrictCSP", true);

const options = {
  useWorker: false, // before mode, which would start one
  mode: "ace/mode/yaml", // which JSON is too
  tabSize: 2,
  showPrintMargin: false,
  showFoldWidgets: false,
  displayIndentGuides: false,
  behavioursEnabled: false, // it would close brackets and quotes unasked
  enableKeyboardAccessibility: true, // Escape, then Tab, leaves the editor
};

/** @type {AceEditor | undefined} */
let current;

/**
 * @param {AceEditor} editor
 * @param {number} line
 */
function goTo(editor, line) {
  editor.gotoLine(line, 0, false);
  editor.focus();
}

/**
 * Shows each problem below its line.
 * @param {AceEditor} editor
 * @param {{line: number, text: string}[]} notes
 */
function mark({ session }, notes) {
  const rowOf = (/** @type {number} */ line) => Math.min(line, session.getLength()) - 1;
  for (const row of new Set(notes.map(({ line }) => rowOf(line)))) {
    const texts = notes.filter(({ line }) => rowOf(line) === row).map(({ text }) => element("p", "", text));
    session.addGutterDecoration(row, "faulty");
    session.widgetManager.addLineWidget({ row, el: element("div", "line-note", ...texts), fixedWidth: true });
  }
}

/** @param {HTMLTextAreaElement} area */
function openEditor(area) {
  const holder = element("div", "file-editor");
  area.after(holder);
  area.hidden = true;
  const editor = ace.edit(holder, { ...options, value: area.value, readOnly: area.readOnly, textInputAriaLabel: area.labels[0].textContent });
  editor.on("change", () => {
    area.value = editor.getValue();
    area.dispatchEvent(new Event("input", { bubbles: true }));
  });
  editor.resize(true);
  return editor;
}

onPage(() => {
  const [area] = all(document, "[data-notes]:not([hidden])", HTMLTextAreaElement);
  if (!area) return;
  const editor = openEditor(area);
  // A review draws the page anew, and the author goes on where they were.
  if (current) {
    editor.moveCursorToPosition(current.getCursorPosition());
    editor.session.setScrollTop(current.session.getScrollTop());
    current.destroy();
  }
  current = editor;
  const notes = JSON.parse(area.dataset.notes ?? "");
  mark(editor, notes);
  if (notes.length > 0) goTo(editor, notes[0].line);
});

document.addEventListener("click", ({ target }) => {
  if (current && target instanceof HTMLElement && target.dataset.line) goTo(current, Number(target.dataset.line));
});
