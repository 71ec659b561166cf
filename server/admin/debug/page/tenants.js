// A card for each of the busiest and the most refused tenants. Clients choose the names.

import {$, showList, write} from "./dom.js";
import {age, count, duration} from "./format.js";

// An experiment's clients know their latencies, which the server does not keep by tenant.
function seenByClients({name, served, refused, p50_seconds, p99_seconds, cpu_seconds}, {running, ended_seconds_ago}) {
  return {
    name,
    refused,
    title: `The ${name} tenant`,
    period: running ? "In the running experiment" : `In the experiment that ended ${age(ended_seconds_ago)} ago`,
    figures: {
      Served: count(served),
      Refused: count(refused),
      Median: duration(p50_seconds),
      p99: duration(p99_seconds),
      "CPU time": duration(cpu_seconds),
    },
  };
}

function seenByServer({name, refused, cpu_seconds}) {
  return {
    name,
    refused,
    title: name === null ? "Tenants too many to name" : `Tenant ${name}`,
    period: "In the last minute",
    figures: {"CPU time": duration(cpu_seconds), Refused: count(refused)},
  };
}

export function showTenants(tenants, experiments) {
  const staged = experiments.flatMap(experiment => experiment.tenants.map(each => seenByClients(each, experiment)));
  const others = tenants.filter(({name}) => !staged.some(each => each.name === name)).map(seenByServer);
  const cards = [...staged, ...others];
  $("#tenants").hidden = cards.length === 0;
  showList($("#tenants"), "#tenant", cards, ({name}) => name ?? "", (card, {title, period, figures, refused}) => {
    write(card.querySelector("h2"), title);
    write(card.querySelector(".hint"), period);
    card.classList.toggle("has-refusals", refused > 0);
    showList(card.querySelector("dl"), "#term", Object.keys(figures), label => label, (term, label) => {
      write(term.querySelector("dt"), label);
      write(term.querySelector("dd"), figures[label]);
    });
  });
}
