// What is wrong with a server, for the badge.

import {count, plural, sum} from "./format.js";

// A few seconds together, so that the badge does not flicker.
const RECENT_SECONDS = 5;

function failures(seconds) {
  const share = sum(seconds.map(s => s.errors_per_second)) / sum(seconds.map(s => s.requests_per_second));
  if (!(share >= 0.01)) return null;
  const totals = new Map();
  for (const [route, errors] of seconds.flatMap(s => Object.entries(s.errors_by_route))) {
    totals.set(route, (totals.get(route) ?? 0) + errors);
  }
  const [worst] = [...totals].reduce((a, b) => (b[1] > a[1] ? b : a));
  return `${count(100 * Math.min(share, 1))}% 5xx, most on ${worst}`;
}

// Pacing and throttling count from a quarter, as in the alerts.
function shortages(seconds) {
  const mean = value => sum(seconds.map(value)) / RECENT_SECONDS;
  const paced = mean(s => s.paced_share);
  const isFull = s => s.admission_queue > 0 || s.busy.every(share => share >= 0.9);
  return [
    mean(isFull) > 0.5 && "Saturated",
    paced > 0.25 && `Paced ${count(100 * Math.min(paced, 1))}% of the time`,
    mean(s => s.memory.paused > 0) > 0.5 && "Short of memory",
    mean(s => s.throttled_share) > 0.25 && "Throttled",
  ];
}

// Returns the state and the text of the badge.
export function diagnose({history, orphans}) {
  const recent = history.slice(-RECENT_SECONDS);
  const failing = failures(recent);
  const troubles = [failing, ...shortages(recent), orphans > 0 && plural(orphans, "orphan")].filter(Boolean);
  if (troubles.length === 0) return ["live", "Live"];
  return [failing ? "ailing" : "strained", troubles.join(" · ")];
}
