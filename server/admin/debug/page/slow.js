// The slowest or the latest requests, each with a bar of its phases.

import {$, isUnavailable, showList, write} from "./dom.js";
import {age, duration} from "./format.js";

const PHASES = {
  queued: {hue: "amber", meaning: "Waiting to start, or to go on after a wait, while other work had the CPU"},
  cpu: {hue: "green", meaning: "Computing"},
  preempted: {hue: "brown", meaning: "Stopped in the middle of computing, while other work ran"},
  paced: {hue: "red", meaning: "Held back to stay within the CPU limit"},
  blocked: {hue: "violet", meaning: "In a blocking system call, or in weft::blocking"},
  lock: {hue: "pink", meaning: "Waiting for a lock, a semaphore or a pooled connection"},
  sleep: {hue: "grey", meaning: "In sleep_for or sleep_until"},
  upstream: {hue: "blue", meaning: "Waiting for an http::Client call, or for another socket"},
  postgres: {hue: "slate", meaning: "Waiting for a statement of weft::postgres"},
  redis: {hue: "coral", meaning: "Waiting for a command of weft::redis"},
  client: {hue: "cyan", meaning: "Waiting for the client to send or to read"},
  tasks: {hue: "olive", meaning: "Waiting for other fibers to finish"},
  memory: {hue: "navy", meaning: "Paused for lack of memory"},
  other: {hue: "faint", meaning: "In any other wait, such as for a channel"},
};
const FIRST_ROWS = 8;
const MOST_ROWS = 512;

let rows = FIRST_ROWS;

const milliseconds = ms => duration(ms / 1000);
const paint = (element, phase) => element.style.setProperty("--key", `var(--${PHASES[phase].hue})`);

showList($("#slow details dl"), "#term", Object.keys(PHASES), phase => phase, (term, phase) => {
  paint(term, phase);
  write(term.querySelector("dt"), phase);
  write(term.querySelector("dd"), PHASES[phase].meaning);
});

function showPhases(row, {phases_ms, duration_ms}) {
  const phases = Object.entries(phases_ms).filter(([, ms]) => ms >= duration_ms / 200);
  showList(row.querySelector(".phases"), "#phase", phases, ([phase]) => phase, (part, [phase, ms]) => {
    paint(part, phase);
    part.style.flexGrow = (1000 * ms) / duration_ms;
  });
  phases.sort(([, a], [, b]) => b - a);
  showList(row.querySelector(".legend"), "#key", phases, ([phase]) => phase, (key, [phase, ms]) => {
    paint(key, phase);
    write(key, `${phase} ${milliseconds(ms)}`);
  });
}

// The query for /debug/requests that the controls stand for.
export function slowQuery() {
  const route = $("#slow-route").value;
  // Among all routes, one must not take every row.
  const scope = route ? {route} : {per_route: Math.ceil(rows / 3)};
  const choices = {sort: $("#slow-sort").value, seconds: $("#slow-seconds").value};
  return String(new URLSearchParams({format: "json", limit: rows, ...choices, ...scope}));
}

export function onSlowQueryChange(refresh) {
  const showRows = number => {
    rows = number;
    refresh();
  };
  $("#slow .controls").onchange = () => showRows(FIRST_ROWS);
  $("#slow-more").onclick = ({target}) => isUnavailable(target) || showRows(2 * rows);
}

function showRouteChoices(routes) {
  const select = $("#slow-route");
  // The chosen route stays, although its requests may have expired.
  const choices = [...new Set(["", select.value, ...routes])].sort();
  showList(select, "#option", choices, route => route, (option, route) => {
    if (option.getAttribute("value") !== route) option.value = route;
    write(option, route || "All routes");
  });
}

export function showSlowRequests({requests, has_more, routes}) {
  showRouteChoices(routes);
  // Not `hidden` or `disabled`, which would take the focus away.
  $("#slow-more").setAttribute("aria-disabled", !has_more || rows === MOST_ROWS);
  $("#no-slow").hidden = requests.length > 0;
  // Clients choose ids, so one may come twice.
  const keyOf = request => `${request.id} ${requests.filter(({id}) => id === request.id).indexOf(request)}`;
  showList($("#slow ol"), "#request", requests, keyOf, (row, request) => {
    const {id, method, path, route, status, running, seconds_ago, tenant, longest_wait} = request;
    const link = row.querySelector("a");
    write(link, running ? route : `${method} ${path ?? route}`);
    link.href = `requests?${new URLSearchParams({id})}`;
    write(row.querySelector("b"), milliseconds(request.duration_ms));
    const facts = [running ? "still running" : `${status}, ${age(seconds_ago)} ago`, id];
    if (tenant) facts.push(`tenant ${tenant}`);
    if (longest_wait) facts.push(`longest wait at ${longest_wait.at}`);
    if (longest_wait?.for) facts.push(longest_wait.for);
    write(row.querySelector(".hint"), facts.join(" · "));
    row.classList.toggle("failed", status >= 500);
    showPhases(row, request);
  });
}
