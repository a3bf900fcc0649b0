// The part of vendor/htmx that our scripts call.

declare const htmx: {
  swap(target: Element, content: string, how: { swapStyle: string; settleDelay?: number }): void;
  onLoad(setUp: (content: Element) => void): void;
};
