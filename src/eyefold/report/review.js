// The review page. Points are [x, y] in pixels of the input; an edit has the form of segment_corrections.Correction.
const byId = (id) => document.getElementById(id);
const view = byId("scan");
const undoing = new Map(); // scan → its earlier edits
const unstored = new Map(); // edits that the browser's storage refused
let place = 0;
let tool = null; // 0 or 1 for a BMO point, or "pen"
let cursor = null; // the keyboard's pen
let stroke = [];
let dragged = null; // both BMO points, while one is being dragged

// Edits are written to the browser's storage at once, and read from it each time, so that two tabs agree.

function recall(name) {
  try {
    return unstored.get(name) ?? JSON.parse(localStorage.getItem(`eyefold ${REVIEW} ${name}`));
  } catch {
    return null;
  }
}

function remember(name, value) {
  try {
    localStorage.setItem(`eyefold ${REVIEW} ${name}`, JSON.stringify(value));
    unstored.delete(name);
  } catch {
    unstored.set(name, value);
    byId("warning").textContent = "This browser cannot keep edits through a reload. Save before you leave.";
  }
}

function editOf(scan) {
  const stored = scan.key && recall(scan.key);
  return stored && stored.edited > (scan.applied?.edited ?? 0) ? stored : scan.applied;
}

function linesOf(scan) {
  const edit = editOf(scan);
  return { ilm: edit?.ilm ?? scan.ilm, bmo: edit?.bmo ?? scan.bmo };
}

function judgement(scan) {
  const edit = editOf(scan);
  if (edit === scan.applied) return [scan.status, scan.reasons];
  if (edit.decision) return [edit.decision, []];
  if (!linesOf(scan).bmo && !scan.isCup) return ["no_disc", scan.doubts];
  if (edit.redrawn) return ["doubtful", ["The lines were edited, but not yet accepted."]];
  return scan.applied ? [scan.doubts.length ? "doubtful" : "ok", scan.doubts] : [scan.status, scan.reasons];
}

function unsaved() {
  const saved = recall("saved") ?? 0;
  return SCANS.filter((scan) => editOf(scan) !== scan.applied && editOf(scan).edited > saved).length;
}

function store(scan, edit) {
  const edited = Math.max(Date.now(), (editOf(scan)?.edited ?? 0) + 1, (recall("saved") ?? 0) + 1);
  remember(scan.key, { ...edit, item: scan.item, edited });
}

function change(fields, keepLines = true) {
  const scan = SCANS[place], before = editOf(scan);
  undoing.set(scan, [...(undoing.get(scan) ?? []), before]);
  store(scan, keepLines ? { ...linesOf(scan), redrawn: before?.redrawn ?? false, decision: null, ...fields } : {});
}

function save() {
  const edits = SCANS.filter(editOf).map((scan) => [scan.key, editOf(scan)]);
  const text = JSON.stringify({ eyefold_corrections: 1, scans: Object.fromEntries(edits) });
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: "corrections.json" }).click();
  remember("saved", edits.reduce((latest, [, edit]) => Math.max(latest, edit.edited), 0));
}

// Geometry, for the preview only: the measurements are made by anatomy/cup.py.

function nearest(line, [x, y], [across, down] = [1, 1]) {
  let best = { distance: Infinity };
  line.slice(1).forEach(([x1, y1], index) => {
    const [x0, y0] = line[index], dx = (x1 - x0) * across, dy = (y1 - y0) * down;
    const share = clamp(((x - x0) * across * dx + (y - y0) * down * dy) / (dx * dx + dy * dy || 1), 0, 1);
    const point = [x0 + share * (x1 - x0), y0 + share * (y1 - y0)];
    const distance = Math.hypot((point[0] - x) * across, (point[1] - y) * down);
    if (distance < best.distance) best = { distance, point, index, place: index + share };
  });
  return best;
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function within([x, y]) {
  const [left, top, width, height] = SCANS[place].box;
  return [clamp(x, left, left + width - 1), clamp(y, top, top + height - 1)].map((each) => +each.toFixed(2));
}

function belowChord(floor) {
  const [x0, y0] = floor[0], [x1, y1] = floor.at(-1);
  const depth = ([x, y]) => (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0);
  return floor.flatMap((point, index) => {
    const last = floor[index - 1] ?? point, share = depth(last) / (depth(last) - depth(point));
    const crossing = depth(last) * depth(point) < 0 ? [last.map((each, axis) => each + share * (point[axis] - each))] : [];
    return depth(point) >= 0 ? [...crossing, point] : crossing;
  });
}

function finishStroke() {
  const { ilm } = linesOf(SCANS[place]), drawn = stroke;
  stroke = [];
  // A click with a shaky hand is no stroke.
  if (!drawn.some(([x, y]) => Math.hypot(x - drawn[0][0], y - drawn[0][1]) >= 4)) return;
  let [first, last] = [drawn[0], drawn.at(-1)].map((end) => nearest(ilm, end));
  if (first.place > last.place) [first, last] = [last, first], drawn.reverse();
  const before = [...ilm.slice(0, first.index + 1), within(first.point)];
  change({ ilm: [...before, ...drawn, within(last.point), ...ilm.slice(last.index + 1)], redrawn: true });
}

// Drawing.

function shape(parent, kind, attributes) {
  const element = parent.appendChild(document.createElementNS(view.namespaceURI, kind));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function paint(svg, scan, { ilm, bmo }) {
  if (!scan.key) return svg.replaceChildren(), [];
  const [left, top, width, height] = scan.box, frame = { x: left - 0.5, y: top - 0.5, width, height };
  // The picture stays while only the lines change, so that it does not flicker.
  if (svg.firstChild?.getAttribute("href") !== scan.picture) {
    svg.replaceChildren();
    svg.setAttribute("viewBox", Object.values(frame).join(" "));
    shape(svg, "image", { href: scan.picture, preserveAspectRatio: "none", ...frame });
  }
  svg.replaceChildren(svg.firstChild);
  const rims = (bmo ?? []).map((end) => nearest(ilm, end, scan.spacing ?? undefined));
  const [first, last] = [...rims].sort((one, other) => one.place - other.place);
  const floor = scan.isCup ? ilm : bmo && [first.point, ...ilm.slice(first.index + 1, last.index + 1), last.point];
  if (floor) shape(svg, "polygon", { class: "cup", points: belowChord(floor).join(" ") });
  shape(svg, "polyline", { class: "ilm", points: ilm.join(" ") });
  rims.forEach((rim, side) => {
    if (!scan.isCup) shape(svg, "polyline", { class: "rim", points: [bmo[side], rim.point].join(" ") });
    const [cx, cy] = bmo[side], chosen = svg === view && tool === side ? " chosen" : "";
    shape(svg, "circle", { class: "end" + chosen, "data-side": side, cx, cy, r: width / 110 });
  });
  return scan.isCup ? [] : rims;
}

function label(element, status) {
  element.textContent = status.replace("_", " ");
  element.dataset.status = status;
}

function drawScan() {
  const scan = SCANS[place], lines = linesOf(scan);
  const rims = paint(view, scan, { ...lines, bmo: dragged ?? lines.bmo });
  if (scan.key) shape(view, "polyline", { class: "stroke", points: [...stroke, ...(cursor ? [cursor] : [])].join(" ") });
  if (cursor) shape(view, "circle", { class: "stroke", cx: cursor[0], cy: cursor[1], r: scan.box[2] / 220 });
  const widths = rims.map((rim) => rim.distance.toFixed(0)).join(" and ");
  byId("measures").textContent = widths ? `Rim widths: ${widths} ${scan.spacing ? "µm" : "pixels"}` : "\u00a0";
}

function draw() {
  const scan = SCANS[place], [status, reasons] = judgement(scan), due = unsaved();
  const doubtful = SCANS.filter((each) => judgement(each)[0] === "doubtful").length;
  drawScan();
  drawCard(place);
  byId("item").textContent = scan.item;
  label(byId("status"), status);
  byId("reasons").textContent = reasons.join(" ") + (status === "no_disc" ? " If there is a disc, press 1 to mark it." : "");
  byId("progress").textContent = `Scan ${place + 1} of ${SCANS.length}; ${doubtful} doubtful; ${due} not yet saved`;
  byId("save").classList.toggle("due", due > 0);
  for (const id of ["reject", "left", "right", "pen", "hide"]) byId(id).disabled = !scan.key;
  byId("accept").disabled = !scan.key || !(scan.isCup || linesOf(scan).bmo);
  byId("undo").disabled = !undoing.get(scan)?.length;
  byId("reset").disabled = !editOf(scan)?.ilm;
  for (const [id, each] of [["left", 0], ["right", 1], ["pen", "pen"]]) byId(id).ariaPressed = tool === each;
  byId("hide").ariaPressed = view.classList.contains("bare");
}

function drawCard(index) {
  const scan = SCANS[index], card = cards[index];
  const [name, status] = [0, 1].map(() => document.createElement("span"));
  name.textContent = card.title = scan.item;
  label(status, judgement(scan)[0]);
  card.replaceChildren(name, status);
  paint(shape(card, "svg", {}), scan, linesOf(scan));
}

// Actions.

function go(index) {
  finishStroke();
  drawCard(place);
  cards[place].ariaCurrent = false;
  place = clamp(index, 0, SCANS.length - 1);
  [tool, cursor, dragged] = [null, null, null];
  cards[place].ariaCurrent = true;
  cards[place].scrollIntoView({ block: "nearest", inline: "nearest" });
  view.classList.remove("bare");
  remember("item", SCANS[place].item);
}

function decide(decision) {
  finishStroke();
  change({ decision });
  go(place + 1);
}

function choose(wanted) {
  finishStroke();
  const scan = SCANS[place], { ilm, bmo } = linesOf(scan), [left, top, width, height] = scan.box;
  tool = wanted;
  cursor = tool === "pen" ? within(nearest(ilm, bmo?.[0] ?? [left + width / 2, top]).point) : null;
  if (tool !== "pen" && !bmo) {
    change({ bmo: [1, 2].map((third) => within([left + (third * width) / 3, top + height / 2])), redrawn: true });
  }
}

function nudge(dx, dy) {
  if (tool === "pen") return void (cursor = within([cursor[0] + dx, cursor[1] + dy]));
  const { bmo } = linesOf(SCANS[place]);
  if (bmo) change({ bmo: bmo.with(tool, within([bmo[tool][0] + dx, bmo[tool][1] + dy])), redrawn: true });
}

const ACTIONS = {
  accept: ["a", () => decide("accepted")],
  reject: ["r", () => decide("rejected")],
  previous: ["p", () => go(place - 1)],
  next: ["n", () => go(place + 1)],
  left: ["1", () => choose(0)],
  right: ["2", () => choose(1)],
  pen: ["3", () => choose("pen")],
  undo: ["u", () => store(SCANS[place], undoing.get(SCANS[place]).pop())],
  reset: ["0", () => change({}, false)],
  hide: ["h", () => view.classList.toggle("bare")],
  save: ["s", () => (finishStroke(), save())],
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

for (const [id, [, act]] of Object.entries(ACTIONS)) byId(id).onclick = () => (act(), draw());

addEventListener("keydown", (event) => {
  const held = event.ctrlKey || event.metaKey, arrow = ARROWS[event.key];
  const key = held ? { z: "u", s: "s" }[event.key] : event.key.toLowerCase();
  const action = Object.keys(ACTIONS).find((id) => ACTIONS[id][0] === key);
  if (event.altKey || !key || (event.repeat && "ars".includes(key))) return;
  if (action) byId(action).click();
  else if (arrow && tool === null) go(place + arrow[0] + arrow[1]);
  else if (arrow) nudge(...arrow.map((step) => step * (event.shiftKey ? 10 : 1)));
  else if (key === " " && cursor) stroke.push(cursor);
  else if (key === "enter" && cursor) stroke.push(cursor), finishStroke();
  else if (key === "escape") [tool, cursor, stroke, dragged] = [null, null, [], null];
  else return;
  event.preventDefault();
  draw();
});

function pointed(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(view.getScreenCTM().inverse());
  return within([x, y]);
}

view.onpointerdown = (event) => {
  if (event.button || !SCANS[place].key) return;
  const side = event.target.dataset.side, { bmo } = linesOf(SCANS[place]);
  view.setPointerCapture(event.pointerId);
  view.classList.remove("bare");
  [tool, cursor] = [side ? +side : null, null];
  [dragged, stroke] = side ? [bmo, []] : [null, [pointed(event)]];
  draw();
};

view.onpointermove = (event) => {
  if (!view.hasPointerCapture(event.pointerId)) return;
  if (dragged) dragged = dragged.with(tool, pointed(event));
  else if (stroke.length) stroke.push(pointed(event));
  drawScan();
};

view.onlostpointercapture = () => {
  if (dragged && `${dragged}` !== `${linesOf(SCANS[place]).bmo}`) change({ bmo: dragged, redrawn: true });
  dragged = null;
  finishStroke();
  draw();
};

addEventListener("beforeunload", (event) => unstored.size && unsaved() && event.preventDefault());
addEventListener("storage", draw);

const watcher = new IntersectionObserver((seen) => {
  for (const { target, isIntersecting } of seen) if (isIntersecting) drawCard(+target.value);
});
const cards = SCANS.map((scan, index) => {
  const card = Object.assign(document.createElement("button"), { value: index, textContent: scan.item, tabIndex: -1 });
  card.onclick = () => (go(index), draw());
  watcher.observe(byId("list").appendChild(card));
  return card;
});
// A reload returns to the scan in hand; a new visit starts with the doubtful ones.
const reloaded = performance.getEntriesByType("navigation")[0]?.type === "reload" && recall("item");
go(SCANS.findIndex((scan) => scan.item === reloaded));
draw();
