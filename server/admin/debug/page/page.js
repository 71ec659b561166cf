// Asks /debug/sched each second, and shows the answer. Whatever the server sends becomes text, never markup.

import {MinuteChart} from "./charts.js";
import {$, isUnavailable, showList, write} from "./dom.js";
import {clearFlameGraph, showFlameGraph, showProfileAge} from "./flame.js";
import {age, count, cpus, duration, mebibytes, plural, sum} from "./format.js";
import {diagnose} from "./health.js";
import {onSlowQueryChange, showSlowRequests, slowQuery} from "./slow.js";
import {showTenants} from "./tenants.js";

const INTERVAL_MS = 1000;
const PATIENCE_MS = 4000;
const TRACE_SECONDS = 2;
const PROFILE_SECONDS = 3;
// An experiment's results stay for as long as its effects are in the charts.
const RESULT_SECONDS = 60;
const GONE = "The server has gone.";
// Where each experiment shows.
const EFFECTS = {
  hogs: "#preemptions",
  tenants: "#tenants",
  blocking: "#threads",
  fibers: "#fibers",
  memory: "#memory",
  leak: "#fibers",
};
const MIB = 2 ** 20;
const STATE_HUES = {running: "green", runnable: "amber", blocked: "red", waiting: "blue", hibernating: "grey"};

const charts = Object.entries({
  requests: {
    format: count,
    least: 4,
    series: [
      {label: "5xx", hue: "red", filled: true, optional: true, value: s => s.errors_per_second || null},
      {label: "Other answers", hue: "blue", filled: true, value: s => s.requests_per_second - s.errors_per_second},
    ],
  },
  latency: {
    format: duration,
    logarithmic: true,
    series: [
      {label: "Median", hue: "blue", value: s => s.p50_seconds},
      {label: "p99", hue: "violet", value: s => s.p99_seconds},
      {label: "Wait to start, p99", hue: "amber", optional: true, value: s => s.admission_p99_seconds},
      {label: "Wait to run, p99", hue: "grey", value: s => s.sched_p99_seconds},
    ],
  },
  cpu: {
    format: cpus,
    series: [
      {label: "Used", hue: "blue", filled: true, value: s => s.cpus_used},
      {label: "Limit", hue: "amber", dashed: true, optional: true, value: s => s.cpu_limit},
    ],
    mark: {label: "Throttled by the kernel", hue: "red", optional: true, value: s => s.throttled_periods || null},
  },
  fibers: {
    format: count,
    least: 4,
    stacked: true,
    series: Object.entries(STATE_HUES).map(([state, hue]) => ({
      label: state[0].toUpperCase() + state.slice(1),
      hue,
      value: s => s.fibers[state],
    })),
  },
  preemptions: {
    format: rate => `${count(rate)}/s`,
    least: 4,
    series: [
      {label: "Computed too long", hue: "amber", filled: true, value: s => s.preemptions_per_second},
      {label: "Blocked a thread", hue: "violet", filled: true, value: s => s.handoffs_per_second},
    ],
  },
  threads: {
    format: count,
    least: 4,
    series: [
      {label: "Workers", hue: "blue", filled: true, value: s => s.threads},
      {label: "Blocked", hue: "red", value: s => s.fibers.blocked},
    ],
  },
  memory: {
    format: mebibytes,
    least: 4,
    series: [
      {label: "Used", hue: "blue", filled: true, value: s => s.memory.used_bytes / MIB},
      {label: "Held by requests", hue: "violet", filled: true, value: s => s.memory.held_by_requests_bytes / MIB},
    ],
    mark: {label: "Requests paused", hue: "amber", optional: true, value: s => s.memory.paused || null},
  },
}).map(([id, options]) => new MinuteChart($(`#${id}`), options));

function showFigure(id, figure, caption) {
  write($(`#${id} .figure b`), figure);
  write($(`#${id} .figure span`), caption);
}

function showFigures(sched) {
  const latest = sched.history.at(-1) ?? {fibers: sched.fibers, threads: sched.threads}; // As in the legends.
  const fibers = sum(Object.values(latest.fibers));
  const room = sched.cpu_limit ? `a limit of ${sched.cpu_limit}` : `${plural(sched.cpus, "CPU")}, with no limit`;
  const paced = latest.paced_share >= 0.005 ? `, paced ${count(100 * latest.paced_share)}% of the time` : "";
  showFigure("requests", count(latest.requests_per_second), `a second, on ${plural(sched.connections, "connection")}`);
  write($("#errors"), `${count(latest.errors_per_second)} failed`);
  $("#errors").hidden = !(latest.errors_per_second >= 0.5);
  write($("#waiting"), `${count(sched.admission_queue)} queued`);
  $("#waiting").hidden = sched.admission_queue === 0;
  showFigure("latency", duration(latest.p99_seconds), latest.p99_seconds == null ? "no requests" : "p99, over all routes");
  showFigure("cpu", cpus(latest.cpus_used), `of ${room}${paced}`);
  showFigure("fibers", count(fibers), "alive");
  showFigure("preemptions", count(sched.preemptions), `preempted and ${count(sched.handoffs)} handed off, in all`);
  showFigure("threads", count(latest.threads), `for ${plural(sched.procs, "processor")}`);
  if (latest.memory) {
    const {used_bytes, limit_bytes, paused} = latest.memory;
    showFigure("memory", mebibytes(used_bytes / MIB), `of ${mebibytes(limit_bytes / MIB)}`);
    write($("#paused"), `${count(paused)} paused`);
    $("#paused").hidden = paused === 0;
  }
  write($("#orphans"), plural(sched.orphans, "orphan"));
  $("#orphans").hidden = sched.orphans === 0;
}

function showProcessors({processors, history, admission_queue, global_queue, background_queue}) {
  write($("#processors-title"), plural(processors.length, "processor"));
  showList($("#processors"), "#processor", processors, ({id}) => id, (row, {id, queue, steals}) => {
    const busy = index => history.at(index)?.busy[id] ?? 0;
    const percent = index => `${count(100 * busy(index))}%`;
    const strip = row.querySelector(".strip");
    while (strip.children.length < 60) strip.append(document.createElement("i"));
    [...strip.children].forEach((mark, i) => (mark.style.height = percent(i - 60)));
    strip.setAttribute("aria-label", `Busy for ${count(sum(history.map((_, i) => busy(i))))} of the last 60 seconds`);
    row.classList.toggle("running", busy(-1) >= 0.5);
    write(row.cells[0], `${id} · ${percent(-1)} busy`);
    write(row.cells[2], count(queue));
    write(row.cells[3], count(steals));
  });
  const started = `${count(global_queue)} global, ${count(background_queue)} in the background`;
  write($("#queues"), `Shared queues: ${count(admission_queue)} waiting to start, ${started}.`);
}

function showRoutes(routes) {
  $("#no-routes").hidden = routes.length > 0;
  showList($("#routes"), "#route", routes, ({route}) => route, (row, route) => {
    const link = row.querySelector("a");
    write(link, route.route);
    link.href = `fibers?${new URLSearchParams({route: route.route})}`;
    write(row.querySelector(".share span"), duration(route.cpu_seconds));
    row.style.setProperty("--share", `${(100 * route.cpu_seconds) / (routes[0].cpu_seconds || 1)}%`);
    row.classList.toggle("failed", route.errors > 0);
    const {requests, errors, queued, p99_seconds, preemptions, handoffs} = route;
    [count(requests), count(errors), count(queued), duration(p99_seconds), count(preemptions), count(handoffs)].forEach(
      (text, index) => write(row.cells[index + 2], text),
    );
  });
}

const hasResults = run => run.running || (run.ended_seconds_ago ?? Infinity) < RESULT_SECONDS;

function showExperiments(experiments) {
  $("#demo").hidden = experiments.length === 0;
  showList($("#demo"), "#experiment", experiments, ({name}) => name, (card, experiment) => {
    const {name, title, advice, running, seconds, seconds_left, ended_seconds_ago, failures, last_failure} = experiment;
    const button = card.querySelector("button");
    write(button, running ? `${title} · ${Math.ceil(seconds_left)} s` : title);
    // Not `disabled`, which would take the focus away.
    button.setAttribute("aria-disabled", running);
    button.setAttribute("aria-describedby", `advice-${name}`);
    button.onclick = () => startExperiment(button, name);
    card.classList.toggle("running", running);
    card.querySelector(".advice").id = `advice-${name}`;
    write(card.querySelector(".advice"), advice);
    const when = running ? "" : ` in the run that ended ${age(ended_seconds_ago)} ago`;
    const failure = `${plural(failures, "request")} failed${when}. ${last_failure}`;
    write(card.querySelector(".failure"), failures && hasResults(experiment) ? failure : "");
    card.querySelector("progress").value = running ? 1 - seconds_left / seconds : 0;
  });
}

function show(sched) {
  document.title = `${sched.program} · live`;
  write($("#program"), sched.program);
  showHealth(sched);
  showExperiments(sched.experiments);
  showTenants(sched.tenants, sched.experiments.filter(hasResults));
  showFigures(sched);
  for (const chart of charts) chart.show(sched.history);
  showProcessors(sched);
  showRoutes(sched.routes);
  showProfileAge();
}

// `state` is "live", "strained", "ailing" or "gone".
function showState(state, badge, notice = "") {
  document.body.className = state;
  write($("#connection"), badge);
  write($("#notice"), notice);
}

function showHealth(sched) {
  const {listen, uptime_seconds, not_ready} = sched;
  const isDraining = not_ready === "shutting down\n";
  const verb = not_ready ? "Started" : `Serving on ${listen} for`;
  write($("#about"), `${verb} ${age(uptime_seconds)}${not_ready ? ` ago on ${listen}` : ""}`);
  if (isDraining) return showState("ailing", "Shutting down", "The server is finishing its last requests.");
  if (not_ready) return showState("ailing", "Not ready", `A readiness check fails. ${not_ready.trim()}`);
  showState(...diagnose(sched));
}

// Unlike the notice, it stays until the reader dismisses it, or it stops being true.
function showMessage(text) {
  write($("#message span"), text);
  $("#message").hidden = text === "";
}

class Refusal extends Error {}

async function ask(path, {method = "GET", seconds = 0} = {}) {
  // What records for some seconds also takes a while to name its functions or to be sent.
  const patience = seconds === 0 ? PATIENCE_MS : 1000 * seconds + 10 * PATIENCE_MS;
  const response = await fetch(path, {method, signal: AbortSignal.timeout(patience)});
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

const askJson = async (path, options) => (await ask(path, options)).json();
const explain = error => (error instanceof Refusal ? `The server refuses: ${error.message}` : GONE);

// Which process answered last, and when.
let answered = null;

async function refresh() {
  const query = slowQuery();
  let sched, listing;
  try {
    [sched, listing] = await Promise.all([askJson("sched"), askJson(`requests?${query}`)]);
  } catch (error) {
    const figures = answered ? ` These figures are from ${answered.at.toLocaleTimeString()}.` : "";
    showState("gone", "No answer", `${explain(error)}${figures} The page resumes when it answers again.`);
    return;
  }
  const hasRestarted = answered !== null && answered.by !== sched.run_id;
  answered = {by: sched.run_id, at: new Date()};
  if (hasRestarted) clearFlameGraph();
  if (hasRestarted || $("#message span").textContent === GONE) showMessage("");
  show(sched);
  if (query === slowQuery()) showSlowRequests(listing);
}

async function startExperiment(button, name) {
  if (isUnavailable(button)) return;
  button.setAttribute("aria-disabled", true);
  const error = await ask(`experiments/${encodeURIComponent(name)}`, {method: "POST"}).then(() => null, e => e);
  await refresh();
  if (error) return showMessage(explain(error));
  $(EFFECTS[name] ?? "#latency").scrollIntoView({block: "nearest"});
}

// Makes a press of `control` run `record`, and shows that it is in progress.
function recordOnPress(control, record) {
  const label = control.textContent;
  control.onclick = async event => {
    event.preventDefault();
    if (isUnavailable(control)) return;
    control.setAttribute("aria-disabled", true);
    write(control, "Recording…");
    await record().catch(error => showMessage(explain(error)));
    control.setAttribute("aria-disabled", false);
    write(control, label);
  };
}

recordOnPress($("#trace"), async () => {
  const response = await ask(`trace?seconds=${TRACE_SECONDS}`, {seconds: TRACE_SECONDS});
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = "weft-trace.json";
  link.click();
  URL.revokeObjectURL(link.href);
  showMessage(`Saved ${link.download}. Open it in Perfetto, at ui.perfetto.dev.`);
});

recordOnPress($("#profile button"), async () => {
  const profile = await askJson(`pprof/profile?format=json&seconds=${PROFILE_SECONDS}`, {seconds: PROFILE_SECONDS});
  showFlameGraph(profile);
});

$("#message button").onclick = () => showMessage("");
onSlowQueryChange(refresh);

async function poll() {
  const began = performance.now();
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, INTERVAL_MS - (performance.now() - began));
  }
}

poll();
