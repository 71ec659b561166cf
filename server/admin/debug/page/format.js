// Numbers as people read them. What was not measured is null, and shows as a dash.

const whole = new Intl.NumberFormat("en", {maximumFractionDigits: 0});
const short = new Intl.NumberFormat("en", {maximumSignificantDigits: 3, notation: "compact"});
const rough = new Intl.NumberFormat("en", {maximumSignificantDigits: 2});

export const sum = numbers => numbers.reduce((total, number) => total + number, 0);
export const count = number => (number == null ? "–" : whole.format(number));
export const compact = number => short.format(number);
export const cpus = number => (number == null ? "–" : number.toFixed(2));
export const mebibytes = number => (number == null ? "–" : `${whole.format(number)} MiB`);
export const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds == null) return "–";
  if (seconds < 0.000995) return `${rough.format(seconds * 1e6)} µs`;
  if (seconds < 0.995) return `${rough.format(seconds * 1e3)} ms`;
  return `${seconds < 10 ? rough.format(seconds) : whole.format(seconds)} s`;
}

export function age(seconds) {
  const [length, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([least]) => seconds >= 2 * least) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit}`;
}
