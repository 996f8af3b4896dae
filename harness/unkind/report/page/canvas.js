// Draws only the lanes in view, and at most one mark of a colour per pixel.
const canvas = $("canvas");
const pen = canvas.getContext("2d");
const [ROW, AXIS] = [20, 26];
const COLOURS = {
  listed: "read", read: "read", shown: "read", step: "quiet", write: "write", modified: "write",
  added: "good", up: "good", pass: "good", deleted: "bad", down: "bad", fail: "bad", refused: "bad",
  injected: "fault", fired: "fault", healed: "fault", faulted: "fault",
};
let palette;
let isDrawPending = false;

const gutter = () => Math.min(280, canvas.clientWidth * 0.35);
const scale = () => (canvas.clientWidth - gutter()) / (state.to - state.from);
const timeAt = (x) => state.from + (x - gutter()) / scale();
const rowAt = (y) => (y < AXIS ? undefined : state.rows[Math.floor((y - AXIS + $("scroller").scrollTop) / ROW)]);

function markAt(x, y) {
  const time = timeAt(x);
  const mark = x >= gutter() && nearest(rowAt(y)?.marks ?? [], time);
  return mark && Math.max(mark.start - time, time - mark.time) * scale() < 8 ? mark : undefined;
}

function redraw() {
  if (!isDrawPending) requestAnimationFrame(draw);
  isDrawPending = true;
}

function paint(colour, alpha, x, y, width, height) {
  [pen.fillStyle, pen.globalAlpha] = [palette(colour), alpha];
  const left = Math.max(x, -10);
  pen.fillRect(left, y, Math.max(Math.min(x + width, 10000) - left, 0), height);
}

function write(colour, text, x, y, room = Infinity, keepsEnd = false) {
  [pen.fillStyle, pen.globalAlpha] = [palette(colour), 1];
  let kept = Math.min(text.length, 120);
  const shortened = () => (kept === text.length ? text : keepsEnd ? `${text.slice(0, kept / 2)}…${text.slice(-kept / 2)}` : `${text.slice(0, kept)}…`);
  while (kept > 10 && pen.measureText(shortened()).width > room) kept -= 2;
  if (pen.measureText(shortened()).width <= room) pen.fillText(shortened(), x, y);
}

function draw() {
  isDrawPending = false;
  const [width, height, left, pixels] = [canvas.clientWidth, canvas.clientHeight, gutter(), scale()];
  const xOf = (time) => left + (time - state.from) * pixels;
  const style = getComputedStyle(canvas);
  const known = {};
  palette = (name) => (known[name] ??= style.getPropertyValue(`--${name}`));
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  [pen.font, pen.textBaseline] = ["12px system-ui, sans-serif", "middle"];

  const top = $("scroller").scrollTop;
  const first = Math.floor(top / ROW);
  const rows = state.rows.slice(first, first + Math.ceil(height / ROW) + 1);
  const yOf = (index) => AXIS + (first + index) * ROW - top;
  for (const lane of lanes.filter((each) => each.group === "fault"))
    for (const { start, end } of lane.spans) paint("fault", 0.06, xOf(start), 0, (end - start) * pixels, height);
  if (violation) paint("bad", 0.8, xOf(violation.time) - 0.5, 0, 1, height);
  rows.forEach((lane, index) => drawLane(lane, yOf(index), xOf, width));

  paint("panel", 1, 0, 0, left, height);
  rows.forEach((lane, index) => {
    const [y, above] = [yOf(index), state.rows[first + index - 1]];
    paint("rule", above?.group === lane.group && above.controller === lane.controller ? 0.35 : 1, 0, y, width, 1);
    if (lane === state.selected?.lane) paint("write", 0.1, 0, y, width, ROW);
    const colour = lane === violation?.lane ? "bad" : lane.group === "fault" ? "fault" : "ink";
    write(colour, lane.title, 8, y + ROW / 2 + 1, left - 14, true);
  });
  drawAxis(xOf, left, width);
  $("status").textContent = `${seconds(state.from)} to ${seconds(state.to)}, ${state.rows.length} lanes`;
}

function drawLane(lane, y, xOf, width) {
  const bar = (colour, alpha, { start, end }) => paint(colour, alpha, xOf(start), y + 5, xOf(end) - xOf(start), ROW - 9);
  for (const span of lane.spans) bar(lane.group === "fault" ? "fault" : "good", 0.3, span);
  for (const late of state.unseen.filter((each) => marks.get(each.change).lane === lane)) {
    bar("late", 0.4, late);
    const start = Math.max(xOf(late.start), gutter());
    write("ink", "not shown", start + 6, y + ROW / 2 + 1, xOf(late.end) - start - 8);
  }
  const visible = lane.marks.filter((mark) => mark.time >= state.from && mark.start <= state.to);
  const isLabelled = lane.group === "test" || lane.group === "fault" || lane.label === "process";
  const [lastTick, lastBar] = [{}, {}];
  visible.forEach((mark, index) => {
    const [colour, start, end] = [COLOURS[mark.tone] ?? "read", Math.round(xOf(mark.start)), Math.round(xOf(mark.time))];
    if (end - start > 2 && lastBar[colour] !== end) paint(colour, 0.35, start, y + 8, end - start, ROW - 15);
    if (end - start > 2) lastBar[colour] = end;
    if (lastTick[colour] !== end) paint(colour, 1, end - 1.5, y + 4, 3, ROW - 7);
    lastTick[colour] = end;
    if (mark.tone === "down") paint(colour, 1, end - 5, y + 2, 5, ROW - 3); // or a quick restart would cover it
    const room = isLabelled && Math.min(xOf(visible[index + 1]?.time ?? Infinity), width) - end - 10;
    if (room > 30) write("ink", lane.group === "fault" ? mark.tone : mark.label, end + 5, y + ROW / 2 + 1, room);
  });
  let last;
  for (const mark of visible) {
    const x = Math.round(xOf(mark.start));
    if (mark.isLate && x !== last) diamond("late", (last = x), y + ROW / 2);
  }
  if (violation?.lane === lane) diamond("bad", xOf(violation.time), y + ROW / 2);
  if (state.selected?.lane === lane) {
    const [start, end] = [Math.max(xOf(state.selected.start), -20), Math.min(xOf(state.selected.time), width + 20)];
    [pen.strokeStyle, pen.globalAlpha, pen.lineWidth] = [palette("ink"), 1, 1.5];
    if (start <= end) pen.strokeRect(start - 8, y + 1.5, end - start + 16, ROW - 2);
  }
}

function diamond(colour, x, y) {
  [pen.fillStyle, pen.globalAlpha] = [palette(colour), 1];
  pen.beginPath();
  for (const [right, down] of [[0, -7], [6, 0], [0, 7], [-6, 0]]) pen.lineTo(x + right, y + down + 0.5);
  pen.fill();
}

function drawAxis(xOf, left, width) {
  paint("panel", 1, 0, 0, width, AXIS);
  const least = 80 / scale();
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  for (let tick = Math.max(0, Math.ceil(state.from / step)); tick * step < state.to; tick++) {
    paint("quiet", 1, xOf(tick * step), AXIS - 8, 1, 8);
    write("quiet", `${(tick * step).toFixed(digits)}s`, xOf(tick * step) + 4, AXIS / 2);
  }
  const x = violation && xOf(violation.time);
  if (x >= left && x <= width) {
    const start = Math.min(x - 32, width - 64);
    paint("bad", 1, start, 4, 64, AXIS - 6);
    write("paper", "violation", start + 7, AXIS / 2 + 1);
  }
}
