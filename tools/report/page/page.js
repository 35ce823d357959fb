"use strict";
// Draws the summary. Whatever the user named enters the page as a text node, and never as markup.

const byId = (id) => document.getElementById(id);
const summary = JSON.parse(byId("summary").textContent);

// In the order of a rank's times.
const USES = [
  { name: "outside MPI", colour: "#aab4c0" },
  { name: "point-to-point and waits", colour: "#0072b2" },
  { name: "collectives", colour: "#e69f00" },
  { name: "one-sided", colour: "#009e73" },
  { name: "files", colour: "#cc79a7" },
  { name: "other calls", colour: "#56b4e9" },
];

const CAUSES = [
  { name: "waiting for a late rank", colour: "#d55e00" },
  { name: "moving data, and the library's own work", colour: "#0072b2" },
];

// Quantities

const sum = (values) => values.reduce((a, b) => a + b, 0);
const ratio = (part, whole) => (whole > 0 ? part / whole : 0);
const percent = (fraction) => `${(fraction * 100).toFixed(1)}%`;
const count = (number) => number.toLocaleString("en-US");
const threeDigits = (value) => String(value < 1000 ? Number(value.toPrecision(3)) : Math.round(value));
const shareInMpi = (times) => ratio(sum(times.slice(1)), sum(times));

function seconds(value) {
  const [size, unit] = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]].find(([size]) => value >= size) ?? [1e-9, "ns"];
  return value === 0 ? "0" : `${threeDigits(value / size)} ${unit}`;
}

function bytes(value) {
  const power = value < 1 ? 0 : Math.floor(Math.log2(value) / 10);
  return `${threeDigits(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power]}`;
}

const firstRank = (bin) => bin * summary.ranks_per_bin;
const ranksIn = (bin) => Math.min(summary.ranks_per_bin, summary.ranks - firstRank(bin));
const binName = (bin) =>
  ranksIn(bin) === 1 ? `rank ${firstRank(bin)}` : `ranks ${firstRank(bin)}–${firstRank(bin) + ranksIn(bin) - 1}`;

// Elements

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (x, y, anchor, text, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, String(text));
const nothing = (text) => html("p", { class: "empty" }, text);
const picture = (width, height, name, parts) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": name }, parts);

/** Every how many places a label fits, as a power of two. */
const labelStep = (place, room) => 2 ** Math.max(0, Math.ceil(Math.log2(room / place)));

function legend(id, series) {
  const key = ({ name, colour }) => html("span", {}, html("i", { style: `background: ${colour}` }), name);
  byId(id).replaceChildren(...series.map(key));
}

/** Stacked columns. Each of `columns` has a label, a tooltip and a value for each of `series`. */
function columnChart(id, { height, name, series, columns, format, labelRoom, leastStep = 0 }) {
  const tallest = Math.max(...columns.map((column) => sum(column.values)));
  const decade = 10 ** Math.floor(Math.log10(tallest / 5));
  const step = Math.max(leastStep, [1, 2, 5, 10].find((factor) => factor * decade * 5 >= tallest) * decade);
  const steps = Math.ceil(tallest / step);
  const [width, left, top, bottom] = [byId(id).clientWidth, 62, 8, height - 38];
  const y = (value) => bottom - ((bottom - top) * value) / (steps * step);
  const place = (width - left - 14) / columns.length;
  const thickness = Math.min(place * 0.8, 90);

  const parts = [label((left + width) / 2, height - 4, "middle", name)];
  for (let tick = 0; tick <= steps; tick++) {
    parts.push(svg("path", { class: "rule", d: `M${left} ${y(tick * step)}H${width}` }));
    parts.push(label(left - 6, y(tick * step) + 4, "end", format(tick * step)));
  }
  columns.forEach(({ label: text, tooltip, values }, index) => {
    const middle = left + (index + 0.5) * place;
    const segments = values.map((value, level) => {
      const upper = y(sum(values.slice(0, level + 1)));
      // A rare size beside a frequent one must still show.
      const tall = value > 0 ? Math.max(y(0) - y(value), leastStep) : 0;
      const box = { x: middle - thickness / 2, y: Math.min(upper, bottom - tall), width: thickness, height: tall };
      return svg("rect", { ...box, fill: series[level].colour });
    });
    parts.push(svg("g", { class: "mark" }, svg("title", {}, tooltip), segments));
    if (index % labelStep(place, labelRoom) === 0) parts.push(label(middle, bottom + 15, "middle", text));
  });
  byId(id).replaceChildren(picture(width, height, name, parts));
}

/** A table that a click on a heading sorts. A column is a heading, a row's value and its format. */
function table(id, rows, columns, sortedBy) {
  const value = columns[sortedBy][1];
  const order = (a, b) => (sortedBy === 0 ? value(a).localeCompare(value(b)) : value(b) - value(a));
  const headings = columns.map(([heading], index) => {
    const button = html("button", {}, heading);
    button.onclick = () => table(id, rows, columns, index);
    return html("th", index === sortedBy ? { "aria-sort": index ? "descending" : "ascending" } : {}, button);
  });
  const line = (row) => html("tr", {}, columns.map(([, value, format]) => html("td", {}, format(value(row), row))));
  const body = html("tbody", {}, [...rows].sort(order).map(line));
  byId(id).replaceChildren(html("table", {}, html("thead", {}, html("tr", {}, headings)), body));
}

// The parts of the page

function drawHeadline() {
  const { ranks, times, busiest, least_in_mpi: least, most_in_mpi: most } = summary;
  document.title = byId("title").textContent = `${summary.program} on ${count(ranks)} rank${ranks === 1 ? "" : "s"}`;
  const flows = summary.flows.map(([, flow]) => flow);
  const mean = times[0] / ranks;
  const figures = [
    [summary.is_virtual ? "Virtual time" : "Run time", seconds(summary.seconds), "from initialising to finalising"],
    ["In MPI", percent(shareInMpi(times)), `by rank, ${percent(least.value)} to ${percent(most.value)}`],
    [
      "Imbalance",
      percent(Math.max(0, ratio(busiest.value - mean, mean))),
      `rank ${busiest.rank} works longest outside MPI`,
    ],
    ["Sent", bytes(sum(flows.map((flow) => flow.bytes))), `in ${count(sum(flows.map((flow) => flow.messages)))} messages`],
  ];
  const card = ([name, value, note]) => html("div", {}, html("dt", {}, name), html("dd", {}, value), html("dd", {}, note));
  byId("headline").replaceChildren(...figures.map(card));
}

function drawLosses() {
  byId("unfinished").hidden = summary.has_finished;
  byId("losses-section").hidden = summary.losses.length === 0;
  byId("losses").replaceChildren(...summary.losses.map(({ place, text }) => html("li", {}, html("strong", {}, place), text)));
}

/** The columns that tell waiting from moving data. A simulation does not. */
function causeColumns(rows) {
  if (summary.is_virtual) return [];
  const most = rows.reduce((most, row) => Math.max(most, row.seconds), 0);
  const part = (time, { colour }) => html("i", { style: `width: ${percent(ratio(time, most))}; background: ${colour}` });
  const bar = (_, row) => html("div", { class: "bar" }, part(row.waiting, CAUSES[0]), part(row.seconds - row.waiting, CAUSES[1]));
  return [
    ["Waiting", (row) => row.waiting, seconds],
    ["Moving data", (row) => row.seconds - row.waiting, seconds],
    ["Both", (row) => row.seconds, bar],
  ];
}

function drawPlaces() {
  const total = sum(summary.times);
  const columns = (rows) => [
    ["Calls", (row) => row.calls, count],
    ["Time, all ranks", (row) => row.seconds, seconds],
    ["Share", (row) => ratio(row.seconds, total), percent],
    ...causeColumns(rows),
    ["Bytes", (row) => row.bytes, bytes],
  ];
  legend("lines-legend", summary.is_virtual ? [] : CAUSES);
  const line = (text, row) => html("span", {}, text, html("small", {}, row.function ?? ""));
  table("lines", summary.lines, [["Line", (row) => `${row.call} at ${row.place}`, line], ...columns(summary.lines)], 2);
  const objects = summary.communicators.map(([name, spent]) => ({ name, ...spent }));
  table("communicators", objects, [["Name", (row) => row.name, String], ...columns(objects)], 2);
}

function drawRanks() {
  if (summary.seconds === 0) return byId("ranks").replaceChildren(nothing("No time passed."));
  legend("ranks-legend", USES.filter((_, use) => summary.times[use] > 0));
  const columns = summary.bins.map(({ host, times }, bin) => {
    const values = times.map((time) => time / ranksIn(bin));
    const lines = values.flatMap((time, use) => (time > 0 ? [`${USES[use].name}: ${seconds(time)}`] : []));
    const heading = `${binName(bin)} on ${host}: ${percent(shareInMpi(times))} in MPI`;
    return { label: firstRank(bin), tooltip: [heading, ...lines].join("\n"), values };
  });
  const name = summary.ranks_per_bin === 1 ? "rank" : `rank (the mean of each ${summary.ranks_per_bin})`;
  columnChart("ranks", { height: 210, name, series: USES, columns, format: seconds, labelRoom: 40 });
}

function drawMatrix() {
  if (summary.flows.length === 0) return byId("matrix").replaceChildren(nothing("No rank sent to another."));
  const measure = document.querySelector("[name=measure]:checked").value;
  const format = measure === "bytes" ? bytes : count;
  const values = summary.flows.map(([, flow]) => flow[measure]);
  const [least, most] = [Math.min, Math.max].map((extreme) => values.reduce((a, b) => extreme(a, b)));
  // On a logarithmic scale, whose palest shade still differs from an empty cell.
  const shade = (value) => 1 - 0.82 * ratio(Math.log1p(most) - Math.log1p(value), Math.log1p(most) - Math.log1p(least));
  const [width, left, top] = [byId("matrix").clientWidth, 54, 36];
  const side = Math.min(width - left - 96, 340);
  const cell = side / summary.bins.length;

  const parts = summary.flows.map(([[from, to], flow]) => {
    const box = { x: left + to * cell, y: top + from * cell, width: cell, height: cell };
    const tooltip = `${binName(from)} to ${binName(to)}: ${bytes(flow.bytes)} in ${count(flow.messages)} messages`;
    return svg("rect", { class: "heat mark", ...box, "fill-opacity": shade(flow[measure]) }, svg("title", {}, tooltip));
  });
  parts.push(svg("rect", { class: "rule", x: left, y: top, width: side, height: side }));
  for (let bin = 0; bin < summary.bins.length; bin += labelStep(cell, 36)) {
    const middle = (bin + 0.5) * cell;
    parts.push(label(left + middle, top - 6, "middle", firstRank(bin)));
    parts.push(label(left - 6, top + middle + 4, "end", firstRank(bin)));
  }
  parts.push(label(left + side / 2, 11, "middle", "to rank"));
  parts.push(label(-top - side / 2, 11, "middle", "from rank", { transform: "rotate(-90)" }));
  const geometricMean = Math.round(Math.sqrt((least + 1) * (most + 1)) - 1);
  [...new Set([most, geometricMean, least])].forEach((value, index) => {
    const [x, y] = [left + side + 12, top + index * 20];
    parts.push(svg("rect", { class: "heat", x, y, width: 12, height: 12, "fill-opacity": shade(value) }));
    parts.push(label(x + 17, y + 10, "start", format(value)));
  });
  byId("matrix").replaceChildren(picture(width, top + side + 2, "communication matrix", parts));
}

function drawSizes() {
  const first = summary.sizes.findIndex((counts) => sum(counts) > 0);
  if (first < 0) return byId("sizes").replaceChildren(nothing("No data moved."));
  const series = [{ ...USES[1], name: "messages" }, { ...USES[2], name: "collective calls" }];
  legend("sizes-legend", series);
  const columns = summary.sizes.slice(first).map((values, index) => {
    const least = Math.floor(2 ** (first + index - 1));
    const range = least <= 1 ? bytes(least) : `${bytes(least)} to under ${bytes(2 * least)}`;
    const tooltip = `${range}: ${count(values[0])} messages, ${count(values[1])} collective calls`;
    return { label: bytes(least), tooltip, values };
  });
  const format = (value) => value.toLocaleString("en-US", { notation: "compact" });
  const name = "size, rounded down to a power of two";
  columnChart("sizes", { height: 378, name, series, columns, format, labelRoom: 52, leastStep: 1 });
}

function drawTables() {
  const total = sum(summary.times);
  const calls = Object.entries(summary.procedures).map(([name, call]) => ({ name, ...call }));
  table("calls", calls, [
    ["Call", (call) => call.name, String],
    ["Calls", (call) => call.calls, count],
    ["Time, all ranks", (call) => call.seconds, seconds],
    ["Share", (call) => ratio(call.seconds, total), percent],
    ...causeColumns(calls).slice(0, 1),
    ["Per call", (call) => call.seconds / call.calls, seconds],
    ["Longest call", (call) => call.longest, seconds],
    ["Mean rank", (call) => call.seconds / summary.ranks, seconds],
    ["Slowest rank", (call) => call.slowest.value, (time, call) => `${seconds(time)} (${call.slowest.rank})`],
    ["Bytes", (call) => call.bytes, bytes],
  ], 2);
  byId("categories-section").hidden = summary.categories.every(([name]) => name === "");
  table("categories", summary.categories, [
    ["Category", ([name]) => name, (name) => name || "(none)"],
    ["Time, all ranks", ([, times]) => sum(times), seconds],
    ["Share", ([, times]) => ratio(sum(times), total), percent],
    ["In MPI", ([, times]) => shareInMpi(times), percent],
  ], 1);
}

function drawCharts() {
  drawRanks();
  drawMatrix();
  drawSizes();
}

drawLosses();
drawHeadline();
drawPlaces();
drawTables();
drawCharts();
addEventListener("change", drawMatrix);
addEventListener("resize", drawCharts);
