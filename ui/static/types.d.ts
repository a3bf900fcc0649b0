// What the console pushes to the traffic page; see record.Charts.

import type UPlot from "./vendor/uplot.js";

export type Plot = UPlot;

export interface Point {
  time: string;
  pass: number;
  block: number;
  shadow: number;
  errors: number;
  blockedBy?: Record<string, number>;
  p50Ms?: number;
  p99Ms?: number;
  peakPass: number;
  peakBlock: number;
  found?: number;
}

export interface Line {
  kind: string;
  name?: string;
  points: Point[];
  lastWeek?: Point[];
  threshold?: number;
}

export interface Release {
  version: number;
  time: string;
  actor: string;
  reason: string;
}

export interface Frame {
  whole: boolean;
  live: boolean;
  from: string;
  to: string;
  until: string;
  stepSeconds: number;
  lines: Line[];
  pages: number;
  releases: Release[];
  degraded: Point[];
}
