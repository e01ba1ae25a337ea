
// The keys, the mouse and the buttons.

const focusPane = () => paneOf(chosen ?? code).focus({ preventScroll: true });
const boxes = () => all("#variables input:enabled");
const startFinding = () => byId("find").select() ?? byId("find").focus();

function toggleFolds() {
	const open = !byId("fold").classList.toggle("folded");
	keepingPlace(() => all("details").forEach((fold) => { fold.open = open; }));
	byId("fold").textContent = open ? "Fold inlined" : "Unfold inlined";
}

// Each is the keys' names, what they do, and the actions by key.
const KEYS = [
	["Up, Down", "Move by a row", { ArrowUp: () => step(-1), ArrowDown: () => step(1) }],
	["PgUp, PgDn, Home, End", "Move by a page, or to either end",
		{ PageUp: () => stepPage(-1), PageDown: () => stepPage(1), Home: () => step(-Infinity), End: () => step(Infinity) }],
	["Left, Right", "Change to the source or the code. With Shift, scroll sideways",
		{ ArrowLeft: () => changePane(byId("source")), ArrowRight: () => changePane(code) }],
	["g, :", "Go to a line, a +offset or a 0xaddress", { g: startFinding, ":": startFinding }],
	["/, n, N", "Search; the next match; the one before", { "/": startFinding, n: () => find(1), N: () => find(-1) }],
	["], [", "The next or previous place with instructions of the line", { "]": () => goToRun(1), "[": () => goToRun(-1) }],
	["Enter", "Follow a jump, open or close a fold, or go to a line's code", { Enter: enter }],
	["Escape", "Go back, as the browser's Back does", { Escape: goBack }],
	["v", "Pick variables: Up, Down or a first letter to move, Space to tick, Escape to leave",
		{ v: () => boxes().length ? boxes()[0].focus() : say("No variable can be picked here.") }],
	["c", "Copy the command", { c: () => copy(byId("command")) }],
	["f", "Fold or unfold all inlined calls", { f: toggleFolds }],
	["h", "The next hottest instruction", { h: nextHottest }],
	["?", "This help", { "?": () => byId("help").showModal() }],
];
const ACTIONS = new Map(KEYS.flatMap(([, , actions]) => Object.entries(actions)));

function variableAction(key, box) {
	const at = boxes().indexOf(box), around = [...boxes().slice(at + 1), ...boxes().slice(0, at + 1)];
	const other = key === "ArrowDown" ? around[0] : key === "ArrowUp" ? around.at(-2) ?? box :
		around.find(({ value }) => key.length === 1 && value.toLowerCase().startsWith(key.toLowerCase()));

	if (key === " " || key === "Enter")
		return () => box.click();
	if (key === "Escape" || key === "ArrowLeft")
		return focusPane;
	return other ? () => other.focus() : key === "?" && ACTIONS.get(key);
}

function actionFor({ key, target, shiftKey }) {
	if (byId("help").open)
		return key === "?" || key === "Escape" ? () => byId("help").close() : null;
	if (target.id === "find")
		return key === "Enter" ? () => find(1) ?? focusPane() : key === "Escape" && focusPane;
	if (target.matches("#variables input"))
		return variableAction(key, target);
	if (key === "Enter" && target.matches("button"))
		return null;
	if (shiftKey && (key === "ArrowLeft" || key === "ArrowRight"))
		return () => paneOf(chosen ?? code).scrollBy(key === "ArrowLeft" ? -80 : 80, 0);
	return ACTIONS.get(key);
}

document.onkeydown = (event) => {
	const action = !event.metaKey && event.ctrlKey === event.altKey && actionFor(event);
	if (!action)
		return;
	event.preventDefault();
	say("");
	action();
};
document.querySelector("main").onclick = (event) => {
	const row = event.target.closest(".insn, .source");
	say("");
	// The second click of two may land on another row, once the first has made the footer grow.
	if (event.detail < 2)
		select(row);
};
code.ondblclick = (event) => event.target.closest(".insn") && leap(byId(chosen.dataset.jump));
code.addEventListener("toggle", redraw, true);
code.addEventListener("click", ({ target }) => {
	if (chosen && target.closest("summary"))
		requestAnimationFrame(markRows);
});
// After the mouse has used a control, the keys go on from the chosen row.
document.body.addEventListener("click", ({ target, detail }) => {
	if (detail && !byId("help").open && target.closest("button, summary, label, [type=checkbox]"))
		setTimeout(focusPane);
});
window.onresize = redraw;
window.onpopstate = followAddress;
byId("hottest").onclick = nextHottest;
byId("hottest").hidden = !hotRows.length;
byId("fold").hidden = !code.querySelector("details");
byId("fold").onclick = () => toggleFolds() ?? focusPane();
byId("keys").onclick = ACTIONS.get("?");
byId("interleave").parentNode.hidden = !code.querySelector(".source");
byId("interleave").onchange = ({ target }) => keepingPlace(() => code.classList.toggle("bare", !target.checked));

document.querySelector("nav").prepend(element("span", { id: "status", role: "status" }));
document.body.append(element("dialog", { id: "help", onclick: () => byId("help").close() }, element("table", {},
	...KEYS.map(([names, effect]) => element("tr", {}, element("th", {}, names), element("td", {}, effect))))));
all("nav, footer").forEach((part) => { part.hidden = false; });
all("#source .source > code").forEach(colour);
all("section", code).forEach((section) => watcher.observe(section));
history.scrollRestoration = "manual";
if (!followAddress() && hotRows.length)
	choose(hotRows[0], true);
