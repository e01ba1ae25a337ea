
// Choosing a row, and the ways from one to another. The address holds the chosen row.

// Browsers refuse more than about 100 changes of the address in 10 seconds, as from a key held down.
const MAX_QUICK_WRITES = 40, WRITE_WINDOW_MS = 10000, SLOW_WRITE_MS = 400;
let writeTimes = [], pendingWrite = 0;

function writeAddress() {
	clearTimeout(pendingWrite);
	writeTimes.push(Date.now());
	history.replaceState(history.state, "", `#${chosen.id}`);
}

function keepAddress() {
	writeTimes = writeTimes.filter((time) => Date.now() - time < WRITE_WINDOW_MS);
	clearTimeout(pendingWrite);
	if (writeTimes.length < MAX_QUICK_WRITES)
		writeAddress();
	else
		pendingWrite = setTimeout(writeAddress, SLOW_WRITE_MS);
}

function markRows() {
	const related = !chosenLine ? [] :
		chosen === chosenLine ? all(`[data-source="${chosenLine.id}"]`) : [chosenLine];

	all(".chosen, .related, .current").forEach((old) => old.classList.remove("chosen", "related", "current"));
	shownRow(chosen).classList.add("chosen");
	related.filter((row) => !row.matches(".bare .source")).forEach((row) => shownRow(row).classList.add("related"));
	if (chosen === chosenLine)
		runs[run]?.forEach((insn) => shownRow(insn).classList.add("current"));
}

// The row of the code pane that goes with the chosen one.
const codeRow = () => chosen && paneOf(chosen) === code ? chosen :
	runs[run]?.[0] ?? (chosenLine && code.querySelector(`[data-source="${chosenLine.id}"]`));

function choose(row, isLeap) {
	const line = paneOf(row) === code ? byId(row.dataset.source) : row, before = codeRow();

	if (line !== chosenLine)
		runs = line ? runsOf(line) : [];
	[chosen, chosenLine] = [row, line];
	run = runs.findIndex((insns) => insns.includes(row === line ? before : row));
	if (row === line)
		run = Math.max(run, 0);
	markRows();
	showDetails(row);
	scrollToRow(shownRow(row), isLeap);
	const other = row === line ? codeRow() : line;
	if (other)
		scrollToRow(shownRow(other), true);
	lightArrows();
}

function select(row) {
	if (!row)
		return;
	choose(row, false);
	keepAddress();
}

// A leap can be undone with Back or Escape.
function leap(row) {
	if (!row)
		return;
	if (chosen && chosen !== row)
		writeAddress();
	if (chosen !== row)
		history.pushState({ isLeap: true }, "", `#${row.id}`);
	unfold(row);
	choose(row, true);
}

const goBack = () => history.state?.isLeap && history.back();

function followAddress() {
	const row = byId(location.hash.slice(1));

	clearTimeout(pendingWrite);
	if (!row?.matches(".row"))
		return false;
	unfold(row);
	choose(row, true);
	return true;
}

function step(by) {
	const rows = rowsOf.get(chosen ? paneOf(chosen) : code).filter(isShown);
	const at = chosen ? rows.indexOf(shownRow(chosen)) : -1;
	select(rows[Math.min(Math.max(at + by, 0), rows.length - 1)]);
}

const stepPage = (by) =>
	step(by * Math.max(Math.floor(paneOf(chosen ?? code).clientHeight / rowsOf.get(code).find(isShown).offsetHeight) - 3, 1));

function goToRun(by) {
	if (!runs.length)
		return say("Choose a line that has instructions first.");
	const next = (Math.max(run, by < 0 ? 0 : -1) + by + runs.length) % runs.length;
	if (chosen !== chosenLine)
		return select(unfolded(runs[next][0]));
	run = next;
	unfold(runs[run][0]);
	markRows();
	showRuns();
	scrollToRow(runs[run][0], true);
}

function unfolded(row) {
	unfold(row);
	scrollToRow(row, true);
	return row;
}

function changePane(pane) {
	if (!pane || (chosen && paneOf(chosen) === pane))
		return;
	const rows = rowsOf.get(pane).filter(isShown);
	select((pane === code ? codeRow() : chosenLine) ?? rows.find(isInView) ?? rows[0]);
}

// Makes a change in what is shown, while the row that is looked at stays where it is.
function keepingPlace(change) {
	const wanted = codeRow(), rows = rowsOf.get(code);
	const anchor = wanted && isInView(shownRow(wanted)) ? wanted : rows.find((row) => isShown(row) && isInView(row));
	const top = anchor && topOf(shownRow(anchor));

	change();
	if (anchor)
		code.scrollTop += topOf(shownRow(anchor)) - top;
	if (chosen)
		markRows();
	redraw();
}

function enter() {
	if (chosen?.matches("summary") && isShown(chosen))
		keepingPlace(() => chosen.parentNode.toggleAttribute("open"));
	else if (chosen && paneOf(chosen) !== code)
		changePane(code);
	else
		leap(byId(chosen?.dataset.jump));
}

const heatOf = (row) => Number(row.style.getPropertyValue("--heat"));
const hotRows = all(".insn[style]").sort((a, b) => heatOf(b) - heatOf(a));
const nextHottest = () => leap(hotRows[(hotRows.indexOf(chosen) + 1) % hotRows.length]);

// A line's number, an offset such as +80 or an address; or else text in the pane, or in the other.
function matchesOf(query) {
	const panes = [...rowsOf.keys()], cell = (row) => row.querySelector("i");
	const isPlace = /^(\+?\d+|0x[\da-f]+)$/.test(query);
	const atPlace = (row) => query.startsWith("0x") ? cell(row).title === query : cell(row).textContent === query;
	const hasText = (row) => !row.matches(".bare .source") &&
		all("code, small, mark", row).some((part) => part.textContent.toLowerCase().includes(query));
	const search = (test, order) => order.map((pane) => rowsOf.get(pane).filter(test)).find((rows) => rows.length);

	return (isPlace && search(atPlace, panes)) || search(hasText, chosen ? [paneOf(chosen), ...panes] : panes) || [];
}

function find(by) {
	const query = byId("find").value.trim().toLowerCase().replace(/^:(?=\d+$)/, "");
	const matches = query ? matchesOf(query) : [], side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
	const ahead = matches.filter((row) => chosen && chosen.compareDocumentPosition(row) & side);
	const found = (ahead.length ? ahead : matches).at(by > 0 ? 0 : -1);

	leap(found);
	say(found ? `Match ${matches.indexOf(found) + 1} of ${matches.length}.` : `Not found: ${query}`);
}
