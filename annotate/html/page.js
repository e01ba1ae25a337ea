// Text from the binary and its source is only ever handled as textContent, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const code = byId("code");

function element(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);
	made.append(...children);
	return made;
}

// Source

const TOKEN = new RegExp([
	/(\/\*.*?(?:\*\/|$)|\/\/.*|^\s*\*(?:\/|\s[^;]*$|$))/,
	/("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\b\d[\w.]*)/,
	"\\b(" + ("break case char class const continue default defer do double else enum extern float " +
		"fn for func goto if inline int let long loop match mut return short signed sizeof static " +
		"struct switch typedef union unsigned void volatile while").replaceAll(" ", "|") + ")\\b",
].map((part) => part.source ?? part).join("|"));
const TOKEN_CLASSES = [null, "comment", "literal", "keyword"];

function colour(line) {
	line.replaceChildren(...line.textContent.split(TOKEN).flatMap((text, i) => {
		const className = TOKEN_CLASSES[i % TOKEN_CLASSES.length];
		return !text ? [] : className ? element("span", { className }, text) : text;
	}));
}

// Jump arrows

const LANE_WIDTH = 7, MAX_LANES = 10;
let chosen = null;

// A row inside a closed fold is represented by the fold's own row.
function shownRow(row) {
	let shown = row;
	for (let fold = row.closest("details"); fold; fold = fold.parentNode.closest("details"))
		if (!fold.open)
			shown = fold.firstElementChild;
	return shown;
}

// All jumps to one row share an arrow. Short arrows take the inner lanes.
function routeArrows(section) {
	const middle = (row) => row.offsetTop + row.offsetHeight / 2;
	const arrows = new Map(), lanes = [];

	for (const jump of all("[data-jump]", section)) {
		const target = byId(jump.dataset.jump), from = shownRow(jump), to = shownRow(target);
		if (from === to && from !== jump)
			continue;
		if (!arrows.has(to))
			arrows.set(to, { to: middle(to), from: [], rows: [target] });
		arrows.get(to).from.push(middle(from));
		arrows.get(to).rows.push(jump);
	}
	const routed = [...arrows.values()].map((arrow) => ({
		...arrow, top: Math.min(arrow.to, ...arrow.from), bottom: Math.max(arrow.to, ...arrow.from),
	})).sort((a, b) => a.bottom - a.top - (b.bottom - b.top));
	for (const arrow of routed) {
		const crosses = (other) => other.top <= arrow.bottom && arrow.top <= other.bottom;
		for (arrow.lane = 0; lanes[arrow.lane]?.some(crosses);)
			arrow.lane++;
		(lanes[arrow.lane] ??= []).push(arrow);
	}
	return [routed, lanes.length];
}

function drawArrows(section) {
	const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
	const [arrows, nrLanes] = routeArrows(section), svg = svgElement("svg");

	section.querySelector("svg")?.remove();
	if (!arrows.length)
		return;
	const cell = section.querySelector(".row > i");
	const span = Math.min(nrLanes, MAX_LANES) * LANE_WIDTH;
	const right = cell.offsetLeft + cell.offsetWidth + span + 4;
	section.style.setProperty("--lanes", `${span + 6}px`);
	for (const { to, from, top, bottom, lane, rows } of arrows) {
		const x = right - 4 - (lane + 1) * span / nrLanes, path = svgElement("path");
		path.setAttribute("d", `M${x} ${top}V${bottom}` +
			[...from, to].map((y) => `M${x} ${y}H${right}`).join("") + "m-4 -3l4 3l-4 3");
		path.classList.toggle("back", bottom > to);
		path.classList.toggle("lit", rows.includes(chosen));
		svg.append(path);
	}
	section.append(svg);
}

// A function can have thousands of copies, so only those in view get arrows.
const inView = new Set();
let isRedrawDue = false;

function redraw() {
	if (isRedrawDue)
		return;
	isRedrawDue = true;
	requestAnimationFrame(() => {
		isRedrawDue = false;
		inView.forEach(drawArrows);
	});
}

const watcher = new IntersectionObserver((entries) => {
	for (const { target, isIntersecting } of entries)
		inView[isIntersecting ? "add" : "delete"](target);
	redraw();
}, { root: code, rootMargin: "300px" });

// The chosen row

const shellWord = (word) =>
	/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function copyable(label, id) {
	const text = element("code", { id });
	const onclick = () => {
		getSelection().selectAllChildren(text);
		document.execCommand("copy");
	};
	return element("p", { className: "copyable" }, element("span", {}, label), text,
		element("button", { onclick }, "Copy"));
}

function showSpec() {
	const names = all("#variables :checked").map((box) => box.value);
	const spec = [chosen.dataset.spec, ...names].join(" ");
	const target = Object.entries(document.body.dataset)
		.flatMap(([flag, value]) => value ? [`-${flag}`, value] : []);

	byId("spec").textContent = spec;
	byId("command").textContent = ["dwprobe", "trace", ...target, spec].map(shellWord).join(" ");
}

function historyBars(history) {
	const runs = history.split(" ").map(Number), longest = Math.max(...runs);
	return element("span", { className: "history", title: history },
		...runs.map((run) => element("span", { style: `height: ${100 * run / longest}%` })));
}

function showVariables(id, canPick) {
	const table = byId(id)?.content.cloneNode(true), pane = byId("variables");

	pane.replaceChildren();
	if (!table)
		return;
	for (const row of canPick ? all("tr", table) : []) {
		const value = row.cells[0].textContent, disabled = row.classList.contains("missing");
		row.cells[0].replaceChildren(element("label", {},
			element("input", { type: "checkbox", value, disabled, onchange: showSpec }), value));
	}
	pane.append(element("p", { className: "faint" },
		canPick ? "Variables: tick those that the probe should fetch" : "Variables"), table);
}

// The line on the left for which a line among the instructions stands.
const twinOf = (row) => row.matches("#code .source[data-spec]") ?
	all("#source [data-spec]").find((line) => line.dataset.spec === row.dataset.spec) : null;

function showDetails(row) {
	const { spec, refusal, grade, place, cycles, history } = row.dataset, pane = byId("probe");

	pane.replaceChildren(element("p", {}, place ?? row.querySelector("i").title));
	if (spec)
		pane.append(copyable("Probe", "spec"), copyable("Run", "command"));
	else
		pane.append(element("p", { className: refusal ? "refused" : "faint" },
			refusal ? `Cannot be probed: ${refusal}.` : "There is nothing to probe here."));
	if (spec)
		pane.append(element("p", { className: grade ? "refused" : "faint" }, `Its count is ${grade ?? "exact"}.`));
	if (cycles)
		pane.append(element("p", {}, cycles, historyBars(history)));
	showVariables((twinOf(row) ?? row).dataset.variables, Boolean(spec));
	if (spec)
		showSpec();
}

function reveal(row, block = "nearest") {
	for (let fold = row.closest("details"); fold; fold = fold.parentNode.closest("details"))
		fold.open = true;
	const pane = row.closest(".pane"), left = pane.scrollLeft;
	row.scrollIntoView({ block });
	pane.scrollLeft = left;
}

function choose(row) {
	const related = row.closest("#source") ? all(`[data-source="${row.id}"]`) :
		[twinOf(row) ?? byId(row.dataset.source)].filter(Boolean);

	all(".chosen, .related").forEach((old) => old.classList.remove("chosen", "related"));
	chosen = row;
	row.classList.add("chosen");
	related.forEach((other) => other.classList.add("related"));
	if (related.length)
		reveal(related[0]);
	showDetails(row);
	redraw();
}

function goTo(row, block) {
	if (!row)
		return;
	reveal(row, block);
	choose(row);
}

// Controls

const heatOf = (row) => Number(row.style.getPropertyValue("--heat"));
const hotRows = all(".insn[style]").sort((a, b) => heatOf(b) - heatOf(a));
const nextHottest = () => goTo(hotRows[(hotRows.indexOf(chosen) + 1) % hotRows.length], "center");
const followJump = () => goTo(byId(chosen?.dataset.jump), "center");

function step(by) {
	const rows = all(".insn, .source", chosen?.closest(".pane") ?? code)
		.filter((row) => row.offsetHeight && shownRow(row) === row);
	goTo(rows[rows.indexOf(chosen) + by]);
}

const KEYS = { h: nextHottest, Enter: followJump, ArrowDown: () => step(1), ArrowUp: () => step(-1) };

document.onkeydown = (event) => {
	if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey ||
	    (event.key === "Enter" && event.target !== document.body))
		return;
	event.preventDefault();
	KEYS[event.key]();
};
document.querySelector("main").onclick = (event) => {
	const row = event.target.closest(".insn, .source");
	if (row)
		choose(row);
};
code.ondblclick = (event) => event.target.closest("[data-jump]") && followJump();
code.addEventListener("toggle", redraw, true);
window.onresize = redraw;
byId("hottest").onclick = nextHottest;
byId("hottest").hidden = !hotRows.length;
byId("fold").hidden = !code.querySelector("details");
byId("fold").onclick = ({ target }) => {
	const open = target.classList.toggle("folded") === false;
	all("details").forEach((fold) => { fold.open = open; });
	target.textContent = open ? "Fold inlined" : "Unfold inlined";
};
byId("interleave").parentNode.hidden = !code.querySelector(".source");
byId("interleave").onchange = ({ target }) => {
	code.classList.toggle("bare", !target.checked);
	redraw();
};

all("nav, footer").forEach((part) => { part.hidden = false; });
all("#source .source > code").forEach(colour);
all("section", code).forEach((section) => watcher.observe(section));
nextHottest();
