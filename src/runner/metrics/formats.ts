import { CORES, METRICS, type MetricName } from "./catalogue.js";
import type { Attributes, Point, ProcessMetrics } from "./process-metrics.js";

const UNIT_SUFFIXES: Readonly<Record<string, string>> = { By: "_bytes", s: "_seconds" };

export function metricsAsJson(processes: readonly ProcessMetrics[]): object {
  return {
    processes: processes.map(({ resource, points, timeUnixMillis }) => ({
      resource,
      metrics: [...points].map(([name, ofName]) => {
        const { type, unit } = METRICS[name];
        const isCumulative = type !== "gauge";
        return {
          name,
          type,
          unit,
          temporality: isCumulative ? "cumulative" : undefined,
          points: ofName.map(({ attributes, startUnixMillis, value }) => ({
            attributes,
            startTimeUnixNano: isCumulative ? nanoseconds(startUnixMillis) : undefined,
            timeUnixNano: nanoseconds(timeUnixMillis),
            ...jsonValue(value, unit),
          })),
        };
      }),
    })),
  };
}

/** Text format 0.0.4, in which all the samples of a metric must stand together. */
export function metricsAsPrometheus(processes: readonly ProcessMetrics[]): string {
  const families = new Map<MetricName, string[]>();
  for (const { resource, points } of processes) {
    const resourceLabels = labelsOf(resource);
    for (const [metric, ofMetric] of points) {
      const name = prometheusName(metric);
      const { type, help } = METRICS[metric];
      const lines = families.get(metric) ?? [
        `# HELP ${name} ${help}\n# TYPE ${name} ${type === "histogram" ? "summary" : type}\n`,
      ];
      families.set(metric, lines);
      for (const { attributes, value } of ofMetric) {
        const labels = `{${[...resourceLabels, ...labelsOf(attributes)].join(",")}}`;
        if (typeof value === "number") lines.push(`${name}${labels} ${value}\n`);
        else lines.push(`${name}_sum${labels} ${value.sum}\n${name}_count${labels} ${value.count}\n`);
      }
    }
  }
  return [...families.values()].flat().join("");
}

export function prometheusName(metric: MetricName): string {
  const { type, unit } = METRICS[metric];
  const name = metric.replaceAll(".", "_");
  const suffix = UNIT_SUFFIXES[unit] ?? "";
  return `${name}${name.endsWith(suffix) ? "" : suffix}${type === "counter" ? "_total" : ""}`;
}

function labelsOf(attributes: Attributes): string[] {
  return Object.entries(attributes).map(
    ([key, value]) => `${key.replaceAll(".", "_")}="${value.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`,
  );
}

function jsonValue(value: Point["value"], unit: string): object {
  if (typeof value !== "number") return { ...value, count: String(value.count) };
  return { value: unit === CORES || unit === "s" ? value : BigInt(Math.round(value)).toString() };
}

function nanoseconds(unixMillis: number): string {
  return `${Math.floor(unixMillis)}000000`;
}
