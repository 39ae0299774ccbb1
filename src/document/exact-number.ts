// Arithmetic on JSON number literals that rounds nothing, and whose cost does not grow with the exponent.

/** The value `0.digits × 10^magnitude`. `digits` has no zero at either end, and is empty for 0. */
interface Decimal {
  readonly negative: boolean;
  readonly digits: string;
  readonly magnitude: number;
}

/** Above every limit of a Document. */
const MAX_MAGNITUDE = 30;

function parseDecimal(literal: string): Decimal {
  const [, sign, whole = "", fraction = "", exponent = "0"] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(literal)!;
  const all = whole + fraction;
  const first = all.search(/[1-9]/);
  if (first < 0) return { negative: false, digits: "", magnitude: 0 };
  let end = all.length;
  while (all[end - 1] === "0") end--;
  return { negative: sign === "-", digits: all.slice(first, end), magnitude: whole.length - first + Number(exponent) };
}

/** The literal times `10^shift`, if that is a whole number from 0 to 10^30. */
export function wholeNumber(literal: string, shift = 0): bigint | undefined {
  const { negative, digits, magnitude } = parseDecimal(literal);
  if (digits === "") return 0n;
  const length = magnitude + shift;
  return negative || length > MAX_MAGNITUDE || length < digits.length ? undefined : BigInt(digits.padEnd(length, "0"));
}

/** Whether the literal is above 0 and at most 10. */
export function isParallelism(literal: string): boolean {
  const { negative, digits, magnitude } = parseDecimal(literal);
  return !negative && digits !== "" && (magnitude < 2 || (magnitude === 2 && digits === "1"));
}

/** `ceil(allowedCpuCount × parallelism)`, or 1 without a ratio. */
export function channelCount(parallelism: string | undefined, allowedCpuCount: number): number {
  if (parallelism === undefined) return 1;
  const { digits, magnitude } = parseDecimal(parallelism);
  if (magnitude < -MAX_MAGNITUDE) return 1;
  const whole = magnitude > 0 ? Number(digits.slice(0, magnitude).padEnd(magnitude, "0")) : 0;
  const fraction = magnitude > 0 ? digits.slice(magnitude) : "0".repeat(-magnitude) + digits;

  // Long multiplication from the last digit: the carry that is left is the fraction's whole part.
  let carry = 0;
  let hasRemainder = false;
  for (let at = fraction.length - 1; at >= 0; at--) {
    const product = Number(fraction[at]) * allowedCpuCount + carry;
    hasRemainder ||= product % 10 !== 0;
    carry = Math.floor(product / 10);
  }
  return whole * allowedCpuCount + carry + (hasRemainder ? 1 : 0);
}
