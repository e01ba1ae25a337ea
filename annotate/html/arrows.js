
// Jumps as arrows in the margin.

const LANE_WIDTH = 7, MAX_LANES = 10;
const svgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
const middleOf = (row) => row.offsetTop + row.offsetHeight / 2;

// All jumps to one row share an arrow. Short arrows take the inner lanes.
function routeArrows(section) {
	const arrows = new Map(), lanes = [];

	for (const jump of all("[data-jump]", section)) {
		const target = byId(jump.dataset.jump), from = shownRow(jump), to = shownRow(target);
		if (from === to && from !== jump)
			continue;
		if (!arrows.has(to))
			arrows.set(to, { to: middleOf(to), from: [], rows: [target] });
		arrows.get(to).from.push(middleOf(from));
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

function arrowPath({ x, right, to }, from, className) {
	const path = svgElement("path"), ends = [...from, to];

	path.setAttribute("d", `M${x} ${Math.min(...ends)}V${Math.max(...ends)}` +
		ends.map((y) => `M${x} ${y}H${right}`).join("") + "m-4 -3l4 3l-4 3");
	path.setAttribute("class", className);
	return path;
}

// A function can have thousands of copies, so only those in view get arrows.
const arrowsInView = new Map();

// The chosen jump, or all that land on the chosen row, over the others.
function lightArrows() {
	all("path.lit").forEach((path) => path.remove());
	for (const [section, arrows] of arrowsInView) {
		for (const arrow of arrows.filter(({ rows }) => rows.includes(chosen))) {
			const from = arrow.rows[0] === chosen ? arrow.from : [middleOf(shownRow(chosen))];
			section.querySelector("svg").append(arrowPath(arrow, from, "lit"));
		}
	}
}

function drawArrows(section) {
	const [arrows, nrLanes] = routeArrows(section), svg = svgElement("svg");

	section.querySelector("svg")?.remove();
	arrowsInView.set(section, arrows);
	if (!arrows.length)
		return;
	const cell = section.querySelector(".row > i");
	const span = Math.min(nrLanes, MAX_LANES) * LANE_WIDTH;
	const right = cell.offsetLeft + cell.offsetWidth + span + 4;
	section.style.setProperty("--lanes", `${span + 6}px`);
	for (const arrow of arrows) {
		Object.assign(arrow, { right, x: right - 4 - (arrow.lane + 1) * span / nrLanes });
		svg.append(arrowPath(arrow, arrow.from, arrow.bottom > arrow.to ? "back" : ""));
	}
	section.append(svg);
}

let isRedrawDue = false;

function redraw() {
	if (isRedrawDue)
		return;
	isRedrawDue = true;
	requestAnimationFrame(() => {
		isRedrawDue = false;
		[...arrowsInView.keys()].forEach(drawArrows);
		lightArrows();
	});
}

const watcher = new IntersectionObserver((entries) => {
	for (const { target, isIntersecting } of entries)
		arrowsInView[isIntersecting ? "set" : "delete"](target, []);
	redraw();
}, { root: code, rootMargin: "300px" });
