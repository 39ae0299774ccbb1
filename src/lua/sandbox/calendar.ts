// C's gmtime, localtime, mktime and strftime in the "C" locale, on JavaScript's Date.
import { badArgument } from "./arguments.js";

interface DateAndClock {
  readonly year: number;
  readonly month: number;
  readonly day: number;
  readonly hour: number;
  readonly min: number;
  readonly sec: number;
}

export interface CalendarTime extends DateAndClock {
  /** Sunday is 1. */
  readonly wday: number;
  readonly yday: number;
  readonly isdst: boolean;
  readonly utc: boolean;
  readonly unixMs: number;
  readonly offsetMinutes: number;
}

const DAY_MS = 86_400_000;

/** Undefined outside the range of `Date`. */
export function calendarTime(seconds: number, utc: boolean): CalendarTime | undefined {
  const unixMs = seconds * 1000;
  const offsetMinutes = utc ? 0 : offsetAt(unixMs);
  const shifted = new Date(unixMs + offsetMinutes * 60_000);
  const year = shifted.getUTCFullYear();
  if (Number.isNaN(year)) return undefined;
  return {
    year,
    month: shifted.getUTCMonth() + 1,
    day: shifted.getUTCDate(),
    hour: shifted.getUTCHours(),
    min: shifted.getUTCMinutes(),
    sec: shifted.getUTCSeconds(),
    wday: shifted.getUTCDay() + 1,
    yday: Math.floor((shifted.getTime() - midnight(year, 1, 1)) / DAY_MS) + 1,
    isdst: !utc && offsetMinutes > Math.min(...seasonOffsets(year)),
    utc,
    unixMs,
    offsetMinutes,
  };
}

/** The Unix time of a local one whose fields may be out of range. `isdst` says which of the zone's offsets is meant. */
export function localSeconds({ year, month, day, hour, min, sec }: DateAndClock, isdst: boolean | undefined): number {
  const wall = midnight(year, month, day) + ((hour * 60 + min) * 60 + sec) * 1000;
  const [before, after] = [offsetAt(wall - DAY_MS), offsetAt(wall + DAY_MS)];
  const holds = (offset: number): boolean => offsetAt(wall - offset * 60_000) === offset;
  const seasons = seasonOffsets(year);
  let offset = holds(before) || !holds(after) ? before : after;
  if (isdst !== undefined && seasons[0] !== seasons[1]) offset = isdst ? Math.max(...seasons) : Math.min(...seasons);
  return Math.round(wall / 1000 - offset * 60);
}

function offsetAt(unixMs: number): number {
  return -new Date(unixMs).getTimezoneOffset();
}

function seasonOffsets(year: number): [number, number] {
  return [offsetAt(midnight(year, 1, 1)), offsetAt(midnight(year, 7, 1))];
}

function midnight(year: number, month: number, day: number): number {
  // Date.UTC would take the years up to 99 for 1900 and on.
  return new Date(0).setUTCFullYear(year, month - 1, day);
}

const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const MONTHS = "January February March April May June July August September October November December".split(" ");

const pad = (value: number, width = 2, fill = "0"): string => String(value).padStart(width, fill);
const daysSinceMonday = (time: CalendarTime): number => (time.wday + 5) % 7;

/** An ISO 8601 week belongs to the year of its Thursday. */
function thursday(time: CalendarTime): CalendarTime {
  return calendarTime(midnight(time.year, time.month, time.day - daysSinceMonday(time) + 3) / 1000, true) ?? time;
}

let zoneNames: Intl.DateTimeFormat | undefined;

function zoneName({ utc, unixMs }: CalendarTime): string {
  if (utc) return "UTC";
  zoneNames ??= new Intl.DateTimeFormat("en-US", { timeZoneName: "short" });
  return zoneNames.formatToParts(unixMs).find(({ type }) => type === "timeZoneName")!.value;
}

/** A string stands for a format of its own. */
const CONVERSIONS: Readonly<Record<string, string | ((time: CalendarTime) => string | number)>> = {
  a: ({ wday }) => DAYS[wday - 1]!.slice(0, 3),
  A: ({ wday }) => DAYS[wday - 1]!,
  b: ({ month }) => MONTHS[month - 1]!.slice(0, 3),
  B: ({ month }) => MONTHS[month - 1]!,
  c: "%a %b %e %T %Y",
  C: ({ year }) => pad(Math.floor(year / 100)),
  d: ({ day }) => pad(day),
  D: "%m/%d/%y",
  e: ({ day }) => pad(day, 2, " "),
  F: "%Y-%m-%d",
  g: (time) => formatTime("%y", thursday(time)),
  G: (time) => thursday(time).year,
  h: "%b",
  H: ({ hour }) => pad(hour),
  I: ({ hour }) => pad(hour % 12 || 12),
  j: ({ yday }) => pad(yday, 3),
  m: ({ month }) => pad(month),
  M: ({ min }) => pad(min),
  n: "\n",
  p: ({ hour }) => (hour < 12 ? "AM" : "PM"),
  r: "%I:%M:%S %p",
  R: "%H:%M",
  S: ({ sec }) => pad(sec),
  t: "\t",
  T: "%H:%M:%S",
  u: (time) => daysSinceMonday(time) + 1,
  U: ({ yday, wday }) => pad(Math.floor((yday + 7 - wday) / 7)),
  V: (time) => pad(Math.ceil(thursday(time).yday / 7)),
  w: ({ wday }) => wday - 1,
  W: (time) => pad(Math.floor((time.yday + 6 - daysSinceMonday(time)) / 7)),
  x: "%D",
  X: "%T",
  y: ({ year }) => pad(((year % 100) + 100) % 100),
  Y: ({ year }) => year,
  z: ({ offsetMinutes: offset }) =>
    (offset < 0 ? "-" : "+") + pad(Math.floor(Math.abs(offset) / 60)) + pad(Math.floor(Math.abs(offset) % 60)),
  Z: zoneName,
  "%": () => "%",
};

export function formatTime(format: string, time: CalendarTime): string {
  return format.replace(/%(?:E(?=[cCxXyY])|O(?=[deHImMSuUVwWy]))?(.?)/gs, (specifier, letter: string) => {
    const conversion = CONVERSIONS[letter];
    if (conversion === undefined) throw badArgument(1, "date", `invalid conversion specifier '${specifier}'`);
    return typeof conversion === "string" ? formatTime(conversion, time) : String(conversion(time));
  });
}
