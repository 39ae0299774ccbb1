import type { MetricName } from "./catalogue.js";

export type Attributes = Readonly<Record<string, string>>;

export interface Distribution {
  readonly count: number;
  readonly sum: number;
  readonly min: number;
  readonly max: number;
}

export interface Point {
  readonly attributes: Attributes;
  /** When a counter or histogram began. */
  readonly startUnixMillis: number;
  readonly value: number | Distribution;
}

/** Adds a point. One without a value is left out, never shown as zero. */
export type Recorder = (name: MetricName, value: Point["value"] | undefined, attributes?: Attributes) => void;

/** The metrics that one process accounts for. */
export class ProcessMetrics {
  readonly timeUnixMillis = Date.now();
  readonly points = new Map<MetricName, Point[]>();

  constructor(
    readonly resource: Attributes,
    private readonly included: ReadonlySet<MetricName> | undefined,
  ) {}

  recorder(startUnixMillis: number, shared: Attributes = {}): Recorder {
    return (name, value, attributes) => {
      if (value === undefined || this.included?.has(name) === false) return;
      const points = this.points.get(name) ?? [];
      points.push({ attributes: { ...shared, ...attributes }, startUnixMillis, value });
      this.points.set(name, points);
    };
  }
}
