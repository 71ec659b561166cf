"""Prints the Grafana dashboard. Edit this, not weft.json, and run deploy/generate."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

Json = dict[str, object]

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
SELECTED = 'namespace=~"$namespace", job=~"$job", instance=~"$instance"'
GRID_WIDTH = 24


def select(metric: str, *matchers: str) -> str:
    return metric + "{" + ", ".join([SELECTED, *matchers]) + "}"


def rate(metric: str, *matchers: str) -> str:
    return f"rate({select(metric, *matchers)}[$__rate_interval])"


def total(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def quantile(share: float, histogram: str, by: str = "") -> str:
    buckets = total(rate(f"{histogram}_bucket"), by=f"le, {by}" if by else "le")
    return f"histogram_quantile({share}, {buckets})"


def percentiles(histogram: str) -> dict[str, str]:
    return {f"p{100 * share:g}": quantile(share, histogram) for share in (0.5, 0.99, 0.999)}


def by_route(counter: str) -> dict[str, str]:
    return {"{{route}}": total(rate(counter), by="route")}


@dataclass(frozen=True)
class Panel:
    title: str
    unit: str
    description: str
    queries: dict[str, str]  # By legend.
    instant: ClassVar[bool] = False

    def json(self, kind: str, defaults: Json, overrides: list[Json], options: Json) -> Json:
        mode: Json = {"instant": True, "range": False} if self.instant else {}
        targets: list[Json] = [
            {"refId": chr(ord("A") + index), "datasource": DATASOURCE, "expr": query, "legendFormat": legend}
            | mode
            for index, (legend, query) in enumerate(self.queries.items())
        ]
        return {
            "type": kind,
            "title": self.title,
            "description": self.description,
            "datasource": DATASOURCE,
            "targets": targets,
            "fieldConfig": {"defaults": defaults | {"unit": self.unit}, "overrides": overrides},
            "options": options,
        }


@dataclass(frozen=True)
class Stat(Panel):
    """The present value, red from `bad` upwards or below `least`.

    The last value of a range would outlive the server that reported it.
    """

    bad: float | None = None
    least: float | None = None
    height = 4
    instant = True

    def render(self) -> Json:
        steps: list[Json] = [{"color": "blue", "value": None}]
        if self.bad is not None:
            steps = [{"color": "green", "value": None}, {"color": "red", "value": self.bad}]
        if self.least is not None:
            steps = [{"color": "red", "value": None}, {"color": "green", "value": self.least}]
        options: Json = {"colorMode": "value", "graphMode": "none", "reduceOptions": {"calcs": ["last"]}}
        # A missing value would otherwise have the colour of the first step.
        missing: Json = {"match": "null+nan", "result": {"text": "No data", "color": "text"}}
        defaults: Json = {
            "color": {"mode": "thresholds"},
            "thresholds": {"mode": "absolute", "steps": steps},
            "mappings": [{"type": "special", "options": missing}],
        }
        return self.json("stat", defaults, [], options)


@dataclass(frozen=True)
class Graph(Panel):
    """Lines over time. A series named "limit" is dashed, and shares of time have an axis of their own."""

    stacked: bool = False
    logarithmic: bool = False
    shares: tuple[str, ...] = ()
    height = 8

    def render(self) -> Json:
        style: Json = {
            "fillOpacity": 40 if self.stacked else 8,
            "lineWidth": 1 if self.stacked else 2,
            "showPoints": "never",
            "stacking": {"mode": "normal" if self.stacked else "none"},
            "scaleDistribution": {"type": "log", "log": 10} if self.logarithmic else {"type": "linear"},
        }
        defaults: Json = {"color": {"mode": "palette-classic"}, "custom": style}
        if not self.logarithmic:
            defaults["min"] = 0
        overrides = [override(name, SHARE_STYLE) for name in self.shares]
        if "limit" in self.queries:
            overrides.append(override("limit", LIMIT_STYLE))
        options: Json = {
            "legend": {"showLegend": True, "displayMode": "list", "placement": "bottom", "calcs": []},
            "tooltip": {"mode": "multi", "sort": "desc"},
        }
        return self.json("timeseries", defaults, overrides, options)


SHARE_STYLE: Json = {"unit": "percentunit", "custom.axisPlacement": "right", "custom.axisSoftMax": 1}
LIMIT_STYLE: Json = {
    "color": {"mode": "fixed", "fixedColor": "red"},
    "custom.fillOpacity": 0,
    "custom.lineStyle": {"fill": "dash", "dash": [10, 10]},
}


def override(legend: str, properties: Json) -> Json:
    return {
        "matcher": {"id": "byName", "options": legend},
        "properties": [{"id": name, "value": value} for name, value in properties.items()],
    }


REQUESTS = "weft_http_requests_total"
DURATION = "weft_http_request_duration_seconds"
SERVER_ERRORS = total(rate(REQUESTS, 'code=~"5.."'))
RESTARTS = f"changes({select('process_start_time_seconds')}[1h])"
CPU_USE = rate("process_cpu_seconds_total")
CPU_LIMIT = f"({select('weft_cpu_limit_cores')} > 0)"
PACED = rate("weft_sched_paced_seconds_total")
ORPHANS = total(select("weft_fibers_orphaned"))
QUEUES = "weft_sched_runqueue_length"

# Each heading has lines of panels, which share the width equally.
SECTIONS: dict[str, list[list[Stat | Graph]]] = {
    "Are requests fast?": [
        [
            Stat(
                "Instances",
                "short",
                "Those that answered their last scrape. Bad: fewer than you run.",
                {"instances": f"count({select('weft_sched_procs')}) or vector(0)"},
                least=1,
            ),
            Stat(
                "Restarts",
                "short",
                "In the last hour. A pod that is replaced does not count. Bad: any that you did not ask for.",
                {"restarts": total(RESTARTS)},
                bad=1,
            ),
            Stat(
                "Requests",
                "reqps",
                "Finished requests. Bad: a fall that the clients do not explain.",
                {"requests": total(rate(REQUESTS))},
            ),
            Stat(
                "p99 latency",
                "s",
                "Over all routes, queueing included. Bad: more than your clients will wait.",
                {"p99": quantile(0.99, DURATION)},
            ),
            Stat(
                "5xx",
                "percentunit",
                "The share of requests that the server failed. Bad: anything that lasts.",
                {"5xx": f"({SERVER_ERRORS} or vector(0)) / {total(rate(REQUESTS))}"},
                bad=0.01,
            ),
            Stat(
                "CPU, of the limit",
                "percentunit",
                "On the busiest instance that has a limit. Bad: over 90%. Pacing holds it just under 100%.",
                {"use": f"max({CPU_USE} / {CPU_LIMIT})"},
                bad=0.9,
            ),
            Stat(
                "Paced",
                "percentunit",
                "The time for which work waited for quota, on the worst instance. Bad: over a quarter.",
                {"paced": f"max({PACED})"},
                bad=0.25,
            ),
            Stat(
                "Orphans",
                "short",
                "Fibers still alive a second after their request ended. Bad: any that stay.",
                {"orphans": ORPHANS},
                bad=1,
            ),
        ],
        [
            Graph(
                "Where the time goes",
                "s",
                "The mean request's duration, split into phases. /debug/requests has the same for single "
                "requests. Bad: queued, preempted or paced grows, which means too little CPU.",
                {
                    "{{phase}}": f"{total(rate('weft_http_request_phase_seconds_total'), by='phase')} / "
                    f"scalar({total(rate(REQUESTS))})"
                },
                stacked=True,
            ),
        ],
        [
            Graph(
                "Latency",
                "s",
                "From the poller seeing a request to the last write. Bad: the tail leaves the median behind.",
                percentiles(DURATION),
                logarithmic=True,
            ),
            Graph(
                "p99 by route",
                "s",
                "Bad: a cheap route slows down whenever a costly one is busy.",
                {"{{route}}": quantile(0.99, DURATION, by="route")},
                logarithmic=True,
            ),
            Graph(
                "Requests by status",
                "reqps",
                "Bad: 5xx, or many 499, which are clients that gave up waiting.",
                {"{{code}}": total(rate(REQUESTS), by="code")},
                stacked=True,
            ),
        ],
    ],
    "Is the CPU limit hurting?": [
        [
            Graph(
                "Use, limit, pacing and throttling",
                "suffix: CPUs",
                "For the worst instance. Pacing hides throttling, so read them together. "
                "Bad: use lies flat just under the limit while either share of time is high.",
                {
                    "use": f"max({CPU_USE})",
                    "limit": f"min{CPU_LIMIT}",
                    "paced": f"max({PACED})",
                    "throttled": f"max({rate('weft_cpu_throttled_seconds_total')})",
                },
                shares=("paced", "throttled"),
            ),
            Graph(
                "Periods throttled",
                "percentunit",
                "In each, the kernel froze the whole container, health checks included. "
                "Bad: over a quarter, which means that pacing is off or cannot keep up.",
                {
                    "{{instance}}": f"{rate('weft_cpu_throttled_periods_total')} / "
                    f"({rate('weft_cpu_periods_total')} > 0)"
                },
            ),
        ],
    ],
    "Which route is the hog?": [
        [
            Graph(
                "CPU by route",
                "suffix: CPUs",
                "Handlers, and the fibers that they start. Bad: a route's share grows, but not its traffic.",
                by_route("weft_http_cpu_seconds_total"),
                stacked=True,
            ),
            Graph(
                "Preemptions by route",
                "ops",
                "Its fibers computed for long; the log has a stack. Bad: a route that should be cheap.",
                by_route("weft_http_preemptions_total"),
                stacked=True,
            ),
            Graph(
                "Hand-offs by route",
                "ops",
                "Its fibers blocked their threads; the log has the system call. Bad: one for each request.",
                by_route("weft_http_handoffs_total"),
                stacked=True,
            ),
        ],
    ],
    "Is the CPU shared fairly?": [
        [
            Graph(
                "Queued requests by route",
                "short",
                "Costly requests that wait to start, without a thread. Bad: a queue that never empties.",
                {"{{route}}": total(select("weft_http_requests_queued"), by="route")},
                stacked=True,
            ),
            Graph(
                "CPU by tenant",
                "suffix: CPUs",
                "The busiest tenants, and the rest as other. A tenant may use what others leave. "
                "Bad: one grows until the CPU is used up.",
                {"{{tenant}}": total(rate("weft_tenant_cpu_seconds_total"), by="tenant")},
                stacked=True,
            ),
            Graph(
                "Refusals by tenant",
                "reqps",
                "503s for lack of CPU time or threads. One tenant alone is being held to its share. "
                "Bad: several at once, which means too little capacity.",
                {"{{tenant}}": total(rate("weft_tenant_refusals_total"), by="tenant")},
                stacked=True,
            ),
        ],
    ],
    "What is the scheduler doing?": [
        [
            Graph(
                "Scheduling latency",
                "s",
                "How long a runnable fiber waits to run, and a costly request to start. "
                "Bad: a p99 of tens of milliseconds to run, or one near --max-queue-time to start.",
                percentiles("weft_sched_latency_seconds")
                | {"p99 to start": quantile(0.99, "weft_sched_admission_wait_seconds")},
                logarithmic=True,
            ),
            Graph(
                "Run queues",
                "short",
                "Fibers that wait for a processor. Those in the background have used up a time slice, and "
                "those in admission are requests that wait to start. Bad: a queue that never empties.",
                {
                    "local": total(select(QUEUES, 'queue=~"[0-9]+"')),
                    "{{queue}}": total(select(QUEUES, 'queue=~"global|background|admission"'), by="queue"),
                },
                stacked=True,
            ),
            Graph(
                "Processors",
                "short",
                "The limit is how many fibers may run at once. Bad: all are busy while the queues grow.",
                {
                    "busy": total(f"{select('weft_sched_procs')} - {select('weft_sched_idle_procs')}"),
                    "limit": total(select("weft_sched_procs")),
                },
            ),
        ],
        [
            Graph(
                "Threads",
                "short",
                "Each preempted or blocked fiber keeps one. Bad: a climb towards --max-threads.",
                {
                    "all": total(select("weft_sched_threads")),
                    "idle": total(select("weft_sched_idle_threads")),
                    "spinning": total(select("weft_sched_spinning_threads")),
                },
            ),
            Graph(
                "Preemptions and hand-offs",
                "ops",
                "Processors taken from fibers that computed for long, or blocked their thread. "
                "Bad: either one on a service whose handlers should do neither.",
                {
                    "preemptions": total(rate("weft_sched_preemptions_total")),
                    "hand-offs": total(rate("weft_sched_handoffs_total")),
                },
            ),
            Graph(
                "Switches and steals",
                "ops",
                "An idle processor steals from a busy one. Bad: nearly as many steals as switches.",
                {
                    "switches": total(rate("weft_sched_switches_total")),
                    "steals": total(rate("weft_sched_steals_total")),
                },
            ),
        ],
    ],
    "Is it turning clients away?": [
        [
            Graph(
                "Refusals",
                "ops",
                "Requests turned down and connections cut off. "
                "Bad: queue_time, threads, memory or connection_limit, which mean too little capacity.",
                {"{{cause}}": total(rate("weft_http_refusals_total"), by="cause")},
                stacked=True,
            ),
            Graph(
                "Memory against its limit",
                "bytes",
                "As the cgroup counts it, less cached files. Bad: 95% of the limit, where work is cancelled.",
                {
                    "{{instance}}": select("weft_memory_used_bytes"),
                    "limit": f"min({select('weft_memory_limit_bytes')} > 0)",
                },
            ),
            Graph(
                "Until the certificate expires",
                "s",
                "For the one being served. Bad: under a week, which means that renewal or reloading fails.",
                {"{{instance}}": f"{select('weft_tls_certificate_expiry_timestamp_seconds')} - time()"},
            ),
        ],
    ],
    "Is anything leaking?": [
        [
            Graph(
                "Fibers",
                "short",
                "An idle connection's fiber hibernates. Bad: waiting fibers pile up under a steady load.",
                {"{{state}}": total(select("weft_fibers"), by="state")},
                stacked=True,
            ),
            Graph(
                "Orphaned fibers",
                "short",
                "Alive a second after their request ended, by where they were spawned. Bad: a staircase.",
                {
                    "all": ORPHANS,
                    "{{spawned_at}}": total(select("weft_fibers_orphaned_by_site"), by="spawned_at"),
                },
            ),
            Graph(
                "Cancellations",
                "ops",
                "Work that was stopped instead of leaking. Bad: a rise in deadline or client_gone.",
                {"{{cause}}": total(rate("weft_context_cancellations_total"), by="cause")},
            ),
        ],
        [
            Graph(
                "Connections",
                "short",
                "Bad: active ones pile up, or idle ones never fall.",
                {"{{state}}": total(select("weft_http_connections"), by="state")},
                stacked=True,
            ),
            Graph(
                "Resident memory",
                "bytes",
                "Bad: it does not come down after a burst.",
                {"{{instance}}": select("process_resident_memory_bytes")},
            ),
            Graph(
                "Memory that requests hold",
                "bytes",
                "Bad: little here while memory grows. That is a leak, and /debug/pprof/heap shows where.",
                {"{{route}}": total(select("weft_http_memory_bytes"), by="route")},
                stacked=True,
            ),
            Graph(
                "Descriptors, of the limit",
                "percentunit",
                "Bad: over 80%, or growth without more connections.",
                {"{{instance}}": f"{select('process_open_fds')} / {select('process_max_fds')}"},
            ),
        ],
    ],
    "Databases": [
        [
            Graph(
                "Database calls",
                "ops",
                "Bad: error or refused.",
                {"{{server}} {{result}}": total(rate("weft_database_calls_total"), by="server, result")},
            ),
            Graph(
                "Database latency, p99",
                "s",
                "Bad: a rise. /debug/requests names the statement.",
                {"{{server}}": quantile(0.99, "weft_database_call_duration_seconds", by="server")},
            ),
            Graph(
                "Calls waiting for a connection",
                "short",
                "Bad: it stays above zero, so the pool is too small or the database too slow.",
                {"{{server}}": total(rate("weft_database_pool_wait_seconds_total"), by="server")},
            ),
            Graph(
                "New database connections",
                "ops",
                "Bad: they go on after start-up.",
                {"{{server}}": total(rate("weft_database_connections_total"), by="server")},
            ),
        ],
    ],
}


def lay_out() -> Iterator[Json]:
    y = 0
    for heading, lines in SECTIONS.items():
        position = {"x": 0, "y": y, "w": GRID_WIDTH, "h": 1}
        yield {"type": "row", "title": heading, "collapsed": False, "panels": [], "gridPos": position}
        y += 1
        for line in lines:
            width, height = GRID_WIDTH // len(line), line[0].height
            for column, panel in enumerate(line):
                yield panel.render() | {"gridPos": {"x": column * width, "y": y, "w": width, "h": height}}
            y += height


def variables() -> Iterator[Json]:
    yield {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"}
    matchers: list[str] = []
    for name in ("namespace", "job", "instance"):
        narrowed = "weft_sched_procs" + ("{" + ", ".join(matchers) + "}" if matchers else "")
        variable: Json = {
            "type": "query",
            "name": name,
            "label": name.capitalize(),
            "datasource": DATASOURCE,
            "query": f"label_values({narrowed}, {name})",
            "refresh": 2,  # When the time range changes, since pods come and go.
            "sort": 1,
            "multi": True,
            "includeAll": True,
            "current": {"text": "All", "value": "$__all"},
        }
        # Outside Kubernetes there may be no namespace, and this matches its absence. "All" jobs must stay
        # the listed ones, or the process_ metrics of every other program would be counted in.
        yield variable if name == "job" else variable | {"allValue": ".*"}
        matchers.append(f'{name}=~"${name}"')


def dashboard() -> Json:
    return {
        "uid": "weft",
        "title": "weft",
        "description": "Requests, the CPU limit, costly routes, tenants, the scheduler, refusals and leaks.",
        "tags": ["weft"],
        "schemaVersion": 39,
        "graphTooltip": 1,  # One crosshair across all panels.
        "refresh": "5s",
        "time": {"from": "now-15m", "to": "now"},
        "templating": {"list": list(variables())},
        "panels": [{"id": number} | panel for number, panel in enumerate(lay_out(), start=1)],
    }


if __name__ == "__main__":
    print(json.dumps(dashboard(), indent=2))
