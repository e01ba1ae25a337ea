
// The footer: the chosen row's probe, its variables, and the way through its line's instructions.

const shellWord = (word) =>
	/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

const wordsOf = (id) => [...byId(id).content.children].map((word) => word.textContent);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const say = (text) => { byId("status").textContent = text; };

function copy(text) {
	if (!text)
		return say("There is nothing to copy here.");
	getSelection().selectAllChildren(text);
	const isCopied = document.execCommand("copy");
	all(".copyable > button").forEach((button) => { button.textContent = "Copy"; });
	text.nextSibling.textContent = isCopied ? "Copied" : "Copy";
	say(isCopied ? `Copied the ${text.id}.` : "The browser would not copy. The text is selected.");
}

function copyable(label, id) {
	const text = element("code", { id });
	return element("p", { className: "copyable" }, element("span", {}, label), text,
		element("button", { onclick: () => copy(text) }, "Copy"));
}

// The names that were ticked, by spec.
const ticks = new Map();

function showSpec() {
	const names = all("#variables :checked").map((box) => box.value);
	const spec = [chosen.dataset.spec, ...names].join(" ");
	const options = [...wordsOf("target"), ...chosen.dataset.sites ? wordsOf("copies") : []];

	ticks.set(chosen.dataset.spec, names);
	byId("spec").textContent = spec;
	byId("command").textContent = ["dwprobe", "trace", ...options, spec].map(shellWord).join(" ");
	all(".copyable > button").forEach((button) => { button.textContent = "Copy"; });
}

function historyBars(history) {
	const runs = history.split(" ").map(Number), longest = Math.max(...runs);
	return element("span", { className: "history", title: history },
		...runs.map((run) => element("span", { style: `height: ${100 * run / longest}%` })));
}

function showVariables({ variables, spec }) {
	const table = byId(variables)?.content.cloneNode(true), pane = byId("variables");

	pane.replaceChildren();
	if (!table)
		return;
	for (const row of spec ? all("tr", table) : []) {
		const value = row.cells[0].textContent, disabled = row.classList.contains("missing");
		const checked = ticks.get(spec)?.includes(value);
		row.cells[0].replaceChildren(element("label", {},
			element("input", { type: "checkbox", value, disabled, checked, onchange: showSpec }), value));
	}
	pane.append(element("p", { className: "faint" }, counted(all("tr", table).length, "variable") +
		(spec ? ". Tick those that the probe should fetch (v)." : ".")), table);
}

function showRuns() {
	const where = run >= 0 && runs.length > 1 ? `; this is place ${run + 1}` : "";
	byId("runs").textContent = `Line ${chosenLine.querySelector("i").textContent} has ` +
		`${counted(runs.flat().length, "instruction")} in ${counted(runs.length, "place")}${where}.`;
}

function runsBar() {
	const button = (label, id, by, key) =>
		element("button", { id, title: `(${key})`, onclick: () => goToRun(by) }, label);
	return element("p", { className: "runs" }, element("span", { id: "runs" }),
		...runs.length > 1 ? [button("Previous", "previous", -1, "["), button("Next", "next", 1, "]")] : []);
}

function showDetails(row) {
	const { spec, sites, refusal, grade, place, cycles, history } = row.dataset, pane = byId("probe");
	const title = place ?? (row.querySelector("i").title || all("code, small", row).map((cell) => cell.textContent).join(", "));

	pane.replaceChildren(element("p", {}, title));
	if (spec)
		pane.append(copyable("Probe", "spec"), copyable("Run", "command"),
			element("p", { className: grade ? "refused" : "faint" },
				`It has ${counted(Number(sites ?? 1), "site")}. Its count is ${grade ?? "exact"}.`));
	else
		pane.append(element("p", { className: refusal ? "refused" : "faint" },
			refusal ? `Cannot be probed: ${refusal}.` : "There is nothing to probe here."));
	if (cycles)
		pane.append(element("p", {}, cycles, historyBars(history)));
	if (runs.length) {
		pane.append(runsBar());
		showRuns();
	}
	showVariables(row.dataset);
	if (spec)
		showSpec();
}
