// The panel beside the timeline, and the list of late writes. Text only ever enters the page as text nodes.
const [LOG_CONTEXT, LATE_PAGE] = [6, 200];
let lateWrites = [];

function element(name, className, ...children) {
  const made = document.createElement(name);
  made.className = className;
  made.append(...children);
  return made;
}

const link = (mark, label) => Object.assign(element("a", "", label), { href: `#event-${mark.seq}` });
const row = (cell, values) => element("tr", "", ...values.map((value) => element(cell, "", value ?? "")));
const note = (text) => element("p", "quiet", text);

function diffTable(key, old, current) {
  const fields = data.diffs[key];
  if (!fields.length) return note("No field differs.");
  const rows = [row("th", ["field", old, current]), ...fields.map((field) => row("td", field))];
  return element("div", "fields", element("table", "diff", ...rows));
}

function showDetails(mark) {
  const details = data.details[mark.seq];
  const when = mark.start < mark.time ? `${seconds(mark.start)} to ${seconds(mark.time)}` : seconds(mark.time);
  const parts = [element("p", "title", mark.label), note(`${mark.lane.title}, ${when}, event ${mark.seq}`)];
  if (!details && (mark.lane.group === "object" || mark.lane.label === "writes"))
    parts.push(note(`This run is too long to carry every diff. See seq ${mark.seq} in history.jsonl.`));
  const writer = mark.lane.group === "object" && Object.keys(data.details).find((seq) => data.details[seq].made === mark.seq);
  if (writer) parts.push(element("p", "", link(marks.get(+writer), `Written by ${marks.get(+writer).lane.controller}`)));
  if (details?.diff) parts.push(diffTable(details.diff, "before", "after"));
  if (mark.lane.label === "writes") parts.push(...toldAgainstTrue(mark));
  if (details?.made) {
    const made = data.details[details.made];
    parts.push(element("h3", "", link(marks.get(details.made), "The change that it made")));
    if (made) parts.push(diffTable(made.diff, "before", "after"));
  }
  if (details?.text) parts.push(element("h3", "", mark.lane.controller ? "Body" : "Message"), element("pre", "", details.text));
  const wanted = mark.lane.controller || $("controller").value;
  for (const log of data.logs) if (!wanted || log.controller === wanted) parts.push(...logAround(log, mark.time));
  $("details").replaceChildren(...parts);
  $("details").scrollTop = 0;
}

function toldAgainstTrue(mark) {
  const heading = element("h3", "", "Told against true");
  if (mark.behind === undefined) return [heading, note("No watched object is known to have been shown late.")];
  const items = lateOf(mark).map((late) =>
    element("li", "", link(marks.get(late.change), late.text), late.diff ? diffTable(late.diff, "told", "true") : ""),
  );
  const total = element("p", "", `Up to ${length(mark.behind)} behind. Watched objects not yet shown: ${mark.lateObjects}.`);
  return [heading, element("div", "suspect", total, element("ul", "", ...items))];
}

function logAround({ controller, lines, isCut }, time) {
  const heading = element("h3", "", `Log of ${controller}`);
  if (!lines.length) return [heading, note("It is empty.")];
  if (isCut && (time < lines[0][0] - 1 || time > lines.at(-1)[0] + 1))
    return [heading, note(`Only ${seconds(lines[0][0])} to ${seconds(lines.at(-1)[0])} is here. See logs/${controller}.log.`)];
  const next = lines.findIndex(([stamp]) => stamp > time);
  const split = next < 0 ? lines.length : next;
  const part = (from, to) => lines.slice(Math.max(from, 0), to).map(([stamp, line]) => `${seconds(stamp)} ${line}\n`).join("");
  const [before, after] = [part(split - LOG_CONTEXT, split), part(split, split + LOG_CONTEXT)];
  return [heading, element("pre", "log", before, element("span", "now"), after)];
}

function listLateWrites() {
  const writes = lanes.filter((lane) => lane.label === "writes").flatMap((lane) => lane.marks);
  lateWrites = writes.filter((mark) => mark.behind !== undefined).sort((a, b) => b.behind - a.behind);
  $("late-title").textContent = `Late writes, worst first: ${lateWrites.length}`;
  $("late").replaceChildren($("late").rows[0]);
  $("late").hidden = !lateWrites.length;
  listMore();
}

function listMore() {
  const listed = $("late").rows.length - 1;
  for (const mark of lateWrites.slice(listed, listed + LATE_PAGE)) {
    const cells = [seconds(mark.start), mark.lane.controller, link(mark, mark.label), length(mark.behind), mark.lateObjects];
    $("late").append(row("td", cells));
  }
  $("more").hidden = listed + LATE_PAGE >= lateWrites.length;
}
