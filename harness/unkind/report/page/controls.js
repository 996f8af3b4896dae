// Mouse, keyboard, filters and links.
const FILTERS = ["kind", "name", "controller"];

function layOut() {
  $("spacer").style.height = `${Math.max(0, AXIS + state.rows.length * ROW - canvas.clientHeight)}px`;
  redraw();
}

function refilter() {
  applyFilters();
  listLateWrites();
  layOut();
}

function select(mark) {
  if (!mark) return;
  if (!passes()(mark)) {
    for (const id of FILTERS) $(id).value = "";
    refilter();
  }
  state.selected = mark;
  state.unseen = lateOf(mark === violation ? marks.get(data.suspects[0]) : mark);
  chooseRows();
  layOut();
  const [scroller, y, half] = [$("scroller"), state.rows.indexOf(mark.lane) * ROW, (state.to - state.from) / 2];
  scroller.scrollTop = Math.min(y, Math.max(scroller.scrollTop, y + AXIS + ROW - canvas.clientHeight));
  if (mark.time < state.from || mark.start > state.to) setView(mark.time - half, mark.time + half);
  showDetails(mark);
}

function zoom(factor, around) {
  const time = state.selected?.time;
  around ??= time >= state.from && time <= state.to ? time : (state.from + state.to) / 2;
  setView(around - (around - state.from) * factor, around + (state.to - around) * factor);
  redraw();
}

function pan(pixels) {
  const shift = pixels / scale();
  setView(state.from + shift, state.to + shift);
  redraw();
}

function showWhole() {
  fit(0, data.end);
  redraw();
}

function move(along, across) {
  const { selected, rows } = state;
  if (!selected || !rows.includes(selected.lane)) return select(rows[0]?.marks[0]);
  const own = selected.lane.marks;
  select(along ? own[own.indexOf(selected) + along] : nearest(rows[rows.indexOf(selected.lane) + across]?.marks ?? [], selected.time));
}

canvas.addEventListener("keydown", (event) => {
  const sideways = (way) => () => (event.shiftKey ? pan(way * 100) : move(way, 0));
  const action = {
    ArrowLeft: sideways(-1), ArrowRight: sideways(1), ArrowUp: () => move(0, -1), ArrowDown: () => move(0, 1),
    "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: showWhole,
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});

canvas.addEventListener("wheel", (event) => {
  if (event.ctrlKey || event.metaKey) zoom(Math.exp(event.deltaY / 300), timeAt(Math.max(event.offsetX, gutter())));
  else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX || event.deltaY);
  else return;
  event.preventDefault();
}, { passive: false });

let drag;
canvas.addEventListener("pointerdown", (event) => {
  drag = { x: event.clientX, travelled: 0 };
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  if (drag) {
    pan(drag.x - event.clientX);
    drag = { x: event.clientX, travelled: drag.travelled + Math.abs(drag.x - event.clientX) };
  } else canvas.title = markAt(event.offsetX, event.offsetY)?.label ?? rowAt(event.offsetY)?.title ?? "";
});
canvas.addEventListener("pointerup", (event) => {
  if (drag?.travelled < 4) select(markAt(event.offsetX, event.offsetY));
});
canvas.addEventListener("lostpointercapture", () => (drag = undefined));
canvas.addEventListener("dblclick", (event) => zoom(0.33, timeAt(Math.max(event.offsetX, gutter()))));

const linkedMark = (hash) => marks.get(Number(/^#event-(\d+)$/.exec(hash)?.[1]));
document.addEventListener("click", (event) => {
  const hash = event.target.closest("a")?.hash;
  if (!linkedMark(hash)) return;
  select(linkedMark(hash));
  $("scroller").scrollIntoView({ block: "nearest" });
});
addEventListener("hashchange", () => select(linkedMark(location.hash)));

function offer(id, values) {
  for (const value of [...new Set(values)].filter(Boolean).sort()) $(id).add(new Option(value, value));
}

offer("kind", [...marks.values()].map((mark) => mark.resource));
offer("controller", lanes.map((lane) => lane.controller));
for (const id of [...FILTERS, "unchanged"]) $(id).addEventListener("input", refilter);
$("zoom-in").onclick = () => zoom(0.5);
$("zoom-out").onclick = () => zoom(2);
$("whole").onclick = showWhole;
$("more").onclick = listMore;
$("scroller").onscroll = redraw;
matchMedia("(prefers-color-scheme: dark)").onchange = redraw;
$("explorer").hidden = false;
new ResizeObserver(layOut).observe(canvas);
refilter();
fitStory();
select(linkedMark(location.hash) ?? violation);
