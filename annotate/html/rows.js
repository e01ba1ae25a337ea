// The rows of the two panes. The page's scripts are joined into one, with this file first.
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

const paneOf = (row) => row.closest(".pane");
const rowsOf = new Map(all(".pane").map((pane) => [pane, all(".row[id]", pane)]));

// A row inside a closed fold is represented by the fold's own row, and hidden source by its code.
function shownRow(row) {
	let shown = row;
	if (row.matches(".bare .source"))
		shown = rowsOf.get(code).slice(rowsOf.get(code).indexOf(row)).find((later) => later.matches(".insn"));
	for (let fold = shown.closest("details"); fold; fold = fold.parentNode.closest("details"))
		if (!fold.open)
			shown = fold.firstElementChild;
	return shown;
}

const isShown = (row) => !row.matches(".bare .source") && shownRow(row) === row;

function unfold(row) {
	const inner = (row.matches("summary") ? row.parentNode.parentNode : row).closest("details");
	for (let fold = inner; fold; fold = fold.parentNode.closest("details"))
		fold.open = true;
}

const MARGIN = 40;
const topOf = (row) => row.getBoundingClientRect().top - paneOf(row).getBoundingClientRect().top;
const isInView = (row) => topOf(row) >= MARGIN / 2 && topOf(row) + row.offsetHeight <= paneOf(row).clientHeight;

// A step scrolls as little as it can, and a leap puts the row where its surroundings show too.
function scrollToRow(row, isLeap) {
	const pane = paneOf(row), lowest = Math.max(pane.clientHeight - MARGIN, MARGIN);
	const wanted = isLeap && !isInView(row) ? pane.clientHeight / 3 : Math.min(Math.max(topOf(row), MARGIN), lowest);
	pane.scrollTop += topOf(row) - wanted;
}

// The instructions of a source line, in runs that no other line's instruction interrupts.
function runsOf(line) {
	const runs = [];
	let isRunning = false;

	for (const insn of rowsOf.get(code).filter((row) => row.classList.contains("insn"))) {
		const belongs = insn.dataset.source === line.id;
		if (belongs && !isRunning)
			runs.push([]);
		if (belongs)
			runs.at(-1).push(insn);
		isRunning = belongs;
	}
	return runs;
}

// The row that the footer describes, its line on the left with that line's runs, and the run in view.
let chosen = null, chosenLine = null, runs = [], run = -1;
