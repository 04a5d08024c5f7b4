// Numbers as text.

const formatter = (options) => new Intl.NumberFormat("en", options).format;

export const whole = formatter({});
export const compact = formatter({ notation: "compact" });
export const twoPlaces = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });

const plainShare = formatter({ style: "percent", minimumFractionDigits: 1 });
const smallShare = formatter({ style: "percent", minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
export const percent = (share) => (share > 0 && share < 0.01 ? smallShare : plainShare)(share);

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const threeDigits = formatter({ maximumSignificantDigits: 3 });
const signed = formatter({ signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1 });

// A difference of two shares, in percentage points.
export const points = (difference) => signed(100 * difference);

export function chance(p) {
  if (p < 1e-300) return "< 1e-300";
  return p < 0.001 ? p.toExponential(1) : p.toPrecision(2);
}

const UNITS = Object.entries({ d: 86400, h: 3600, min: 60, s: 1, ms: 1e-3, µs: 1e-6, ns: 1e-9 });

// A median and the quartiles around it, in one unit. They are seconds if the log has `timestamps`.
export function spread({ q1, median, q3 }, timestamps) {
  if (!timestamps) return [whole(median), `${whole(q1)}–${whole(q3)}`];
  const [unit, size] = UNITS.find(([, size]) => median >= size) ?? ["s", 1];
  const [low, middle, high] = [q1, median, q3].map((seconds) => threeDigits(seconds / size));
  return [`${middle} ${unit}`, `${low}–${high} ${unit}`];
}
