// The part of vendor/ace that editor.js calls.

interface AcePosition {
  row: number;
  column: number;
}

interface AceSession {
  addGutterDecoration(row: number, className: string): void;
  getLength(): number;
  getScrollTop(): number;
  setScrollTop(top: number): void;
  widgetManager: { addLineWidget(widget: { row: number; el: HTMLElement; fixedWidth: boolean }): void };
}

interface AceEditor {
  session: AceSession;
  getValue(): string;
  getCursorPosition(): AcePosition;
  moveCursorToPosition(position: AcePosition): void;
  gotoLine(line: number, column: number, animate: boolean): void;
  focus(): void;
  resize(force: boolean): void;
  destroy(): void;
  on(event: "change", handle: () => void): void;
}

declare const ace: {
  config: { set(name: string, value: unknown): void };
  edit(holder: HTMLElement, options: Record<string, unknown>): AceEditor;
};
