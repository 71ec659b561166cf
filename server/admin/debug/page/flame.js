// A flame graph of a CPU profile, with callers on top. Pressing a box zooms in on it.
// A phone or a keyboard gets no tooltip, so the box with the pointer or the focus has its figures on a line below.

import {$, write} from "./dom.js";
import {age, duration} from "./format.js";

// Narrower boxes are left out until their caller is zoomed in on.
const MIN_SHARE = 0.004;
const INVITATION = $("#profile-summary").textContent;

let recordedAt = null;

function callTree(stacks) {
  const node = (name, parent) => ({name, parent, seconds: 0, callees: new Map()});
  const root = node("all", null);
  for (const {route, functions, cpu_seconds} of stacks) {
    let caller = root;
    caller.seconds += cpu_seconds;
    for (const name of [route ?? "no request", ...functions]) {
      if (!caller.callees.has(name)) caller.callees.set(name, node(name, caller));
      caller = caller.callees.get(name);
      caller.seconds += cpu_seconds;
    }
  }
  return root;
}

function kindOf({name, parent}) {
  if (!parent?.parent) return "route";
  return /^(std::|weft::(?!handlers::)|0x|\[|_)/.test(name) ? "library" : "own";
}

function draw(root, zoomed) {
  const path = new Set();
  for (let node = zoomed; node; node = node.parent) path.add(node);
  let pressed;

  const box = (node, width) => {
    const frame = $("#frame").content.firstElementChild.cloneNode(true);
    const [button, callees] = frame.children;
    frame.style.width = `${100 * width}%`;
    button.className = kindOf(node);
    button.textContent = node.name;
    button.title = `${node.name}: ${duration(node.seconds)}, ${((100 * node.seconds) / root.seconds).toFixed(1)}%`;
    // Not pointerenter, which also fires when the keyboard scrolls a box under a pointer at rest.
    button.onfocus = button.onpointermove = () => write($("#frame-figures"), button.title);
    button.onclick = () => draw(root, node).focus({preventScroll: true});
    if (node === zoomed) pressed = button;

    const isAbove = path.has(node) && node !== zoomed;
    for (const callee of [...node.callees.values()].sort((a, b) => b.seconds - a.seconds)) {
      const isShown = isAbove ? path.has(callee) : callee.seconds >= MIN_SHARE * zoomed.seconds;
      if (isShown) callees.append(box(callee, isAbove ? 1 : callee.seconds / node.seconds));
    }
    return frame;
  };
  $("#flame").replaceChildren(box(root, 1));
  write($("#frame-figures"), pressed.title);
  return pressed;
}

export function showProfileAge() {
  write($("#profile-age"), recordedAt === null ? "" : `Recorded ${age((Date.now() - recordedAt) / 1000)} ago.`);
}

export function clearFlameGraph() {
  recordedAt = null;
  $("#flame").replaceChildren();
  write($("#frame-figures"), "");
  write($("#profile-summary"), INVITATION);
  showProfileAge();
}

export function showFlameGraph({seconds, stacks}) {
  clearFlameGraph();
  recordedAt = Date.now();
  showProfileAge();
  const root = callTree(stacks);
  if (root.seconds === 0) {
    return write($("#profile-summary"), `The server used almost no CPU in these ${seconds} s. Profile it under load.`);
  }
  draw(root, root);
  const advice = "Callers are on top. Press a box to zoom, and to read its figures.";
  write($("#profile-summary"), `${duration(root.seconds)} of CPU time in ${seconds} s. ${advice}`);
}
