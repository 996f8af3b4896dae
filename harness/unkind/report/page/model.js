// The run's data, and which part of it is on show.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const NOTABLY_LATE = 0.05; // a healthy watch is a few milliseconds behind

const lanes = data.lanes.map((lane) => ({
  ...lane,
  title: [lane.controller, lane.cluster, lane.label].filter(Boolean).join(": "),
  all: [],
  marks: [],
}));
const marks = new Map();
for (const [seq, index, start, time, ...texts] of data.rows) {
  const [tone, label, resource, name] = texts.map((text) => data.strings[text]);
  const [behind, lateObjects] = data.behind[seq] ?? [];
  const mark = { seq, lane: lanes[index], start, time, tone, label, resource, name, behind, lateObjects };
  mark.isLate = behind >= NOTABLY_LATE || (behind !== undefined && data.suspects.includes(seq));
  marks.set(seq, mark);
  mark.lane.all.push(mark);
}
for (const lane of lanes) {
  lane.isUnchanged = lane.all.every((mark) => mark.tone === "listed");
  lane.spans = lane.group === "fault" ? spans(lane, "injected", "healed") : spans(lane, "up", "down");
}
const violation = marks.get(data.focus);
const state = { from: 0, to: 1, rows: [], selected: undefined, unseen: [] };

function spans(lane, opening, closing) {
  const found = [];
  let open;
  for (const mark of lane.all) {
    if (mark.tone === opening && !open) found.push((open = { start: mark.time, end: data.end }));
    else if (mark.tone === closing && open) [open.end, open] = [mark.time, undefined];
  }
  return found;
}

const lateOf = (mark) => data.details[mark?.seq]?.late ?? [];
const seconds = (time) => `${time.toFixed(3)}s`;
const length = (span) => (span < 1 ? `${(span * 1000).toFixed(span < 0.01 ? 1 : 0)}ms` : `${span.toFixed(1)}s`);

// Steps, faults and restarts are about no one object, so they stay as context under any kind or name.
function passes() {
  const [kind, name, controller] = [$("kind").value, $("name").value.trim().toLowerCase(), $("controller").value];
  return ({ lane, resource, name: own }) => {
    if (controller && lane.controller && lane.controller !== controller) return false;
    if (lane.group === "test" || lane.group === "fault" || lane.label === "process") return true;
    return (!kind || resource === kind) && (!name || own.toLowerCase().includes(name));
  };
}

function applyFilters() {
  const test = passes();
  for (const lane of lanes) lane.marks = lane.all.filter(test);
  chooseRows();
}

function chooseRows() {
  const needed = new Set([state.selected?.lane, ...state.unseen.map((late) => marks.get(late.change).lane)]);
  const wantsAll = $("unchanged").checked || $("name").value.trim();
  state.rows = lanes.filter((lane) => lane.marks.length && (wantsAll || !lane.isUnchanged || needed.has(lane)));
}

function nearest(candidates, time) {
  const distance = (mark) => Math.max(mark.start - time, time - mark.time, 0) + Math.abs(mark.time - time) / 1000;
  return candidates.reduce((best, mark) => (distance(mark) < distance(best) ? mark : best), candidates[0]);
}

function setView(from, to) {
  const margin = data.end * 0.05 + 0.01;
  const width = Math.min(Math.max(to - from, 0.002), data.end + 2 * margin);
  state.from = Math.min(Math.max(from, -margin), data.end + margin - width);
  state.to = state.from + width;
}

function fit(from, to) {
  const margin = Math.max((to - from) * 0.06, 0.01);
  setView(from - margin, to + margin);
}

// From the last fault before the violation to a little after it; failing that, from the first step.
function fitStory() {
  const first = lanes.find((lane) => lane.group === "test")?.all[0].time ?? 0;
  const faults = lanes.filter((lane) => lane.group === "fault").flatMap((lane) => lane.spans);
  const cause = faults.map((span) => span.start).filter((start) => start <= violation?.time).sort((a, b) => b - a)[0];
  if (cause === undefined) return fit(Math.min(first, violation?.time ?? first), data.end);
  const from = Math.min(cause, ...lateOf(marks.get(data.suspects[0])).map((late) => late.start));
  const room = Math.max((violation.time - from) * 0.25, 0.05);
  fit(from - room, Math.min(violation.time + room, data.end));
}
