// The study-level figures.
const MAX_FLAGGED_ROWS = 500;
const getToolLabel = ({ tool }) => tool ?? "no tool named";
const createFigure = (id, title, content, caption) => createElement("figure", { id }, createElement("h3", {}, title), content, createElement("figcaption", {}, caption));
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// Each item is [label, count, total].
function createBarChart(items) {
  const lines = items.flatMap(([label, count, total]) => [
    createElement("span", { title: label }, label),
    createElement("div", { className: "bar" }, createElement("div", { style: `width: ${100 * count / total}%` })),
    createElement("span", {}, `${count} of ${total}`)]);
  return createElement("div", { className: "bars" }, ...lines);
}

function createHeatMap(corner, rows, columns, renderCell) {
  const headers = createRow(createHeader(corner), ...columns.map((column) => createHeader(column, getHeaderClass(columns))));
  return createTable([headers], rows.map((label) => createRow(createCell(label), ...columns.map((column) => renderCell(label, column)))), "fitted");
}

function createWinChart(wins, getLabel, candidates = wins) {
  const countWins = (label) => sum(wins.filter((win) => getLabel(win) === label).map((win) => win.wins));
  return createBarChart(getUnique(candidates.map(getLabel)).map((label) => [label, countWins(label), wins[0].factors]).sort((a, b) => b[1] - a[1]));
}

function createWinHeatMap(wins, tools) {
  return createHeatMap("tool", tools.map(getToolLabel), getUnique(wins.map((win) => win.platform)), (tool, platform) => {
    const platformWins = wins.filter((win) => win.platform === platform);
    const count = sum(platformWins.filter((win) => getToolLabel(win) === tool).map((win) => win.wins));
    return createHeatCell(`${count} of ${platformWins[0].factors}`, count / platformWins[0].factors);
  });
}

function createWinFigures(wins, tools) {
  const filterByScope = (name) => wins.filter((win) => win.scope === name);
  if (!wins.length) return [];
  const figures = [
    createFigure("wins-by-tool", "Wins for each tool", createWinChart(filterByScope("overall"), getToolLabel, tools), "The factors whose best motif is the tool's."),
    createFigure("wins-by-platform", "Wins for each platform", createWinChart(filterByScope("overall"), (win) => win.source_platform ?? "outside the study"), "The factors whose best motif was learned there."),
  ];
  // One tool alone wins everywhere.
  if (tools.length < 2) return figures;
  const scopes = [["within", "Wins within a platform", "on it"], ["across", "Wins across platforms", "on another"]];
  return [...figures, ...scopes.filter(([name]) => filterByScope(name).length).map(([name, title, where]) => createFigure(
    `wins-${name}`, title, createWinHeatMap(filterByScope(name), tools), `The factors for which the tool's motif is best on a platform, among outside motifs and those learned ${where}.`))];
}

function createTransferFigure(transfer) {
  const getPlatforms = (key) => getUnique(transfer.map((pair) => pair[key])).sort();
  const map = createHeatMap("learned on", getPlatforms("source_platform"), getPlatforms("target_platform"), (source, target) => {
    const pair = transfer.find((item) => item.source_platform === source && item.target_platform === target);
    if (!pair) return createEmptyCell();
    const node = createAurocCell(pair.auroc);
    node.append(createElement("small", {}, formatCount(pair.factors, "factor")));
    return node;
  });
  return createFigure("transfer", "Transfer between platforms", map, "The median auROC of each factor's best motif from the row's platform, on the column's. Compare within a column, since each platform has its own test.");
}

function createFirstMotifFigure(tools) {
  const content = createBarChart(tools.map((tool) => [getToolLabel(tool), tool.first_is_best, tool.runs]));
  return createFigure("first-motifs", "Is a tool's first motif its best?", content, "The runs in which the first motif ranks highest, among those with several ranked motifs.");
}

function createScatterPlot(points, label) {
  const right = 5 * Math.floor(Math.max(...points.map(([x]) => x)) / 5 + 1);
  const bottom = Math.floor(10 * Math.min(0.5, ...points.map(([, y]) => y))) / 10;
  const scaleX = (x) => 44 + (270 * x) / right;
  const scaleY = (y) => 10 + (170 * (1 - y)) / (1 - bottom);
  const step = 5 * Math.ceil(right / 35);
  const xs = Array.from({ length: Math.floor(right / step) + 1 }, (_, i) => step * i);
  const ys = Array.from({ length: Math.round(10 * (1 - bottom)) + 1 }, (_, i) => bottom + i / 10);
  const marks = [
    ...ys.map((y) => `<path d="M44 ${scaleY(y)}h270"/><text x="39" y="${scaleY(y) + 4}" text-anchor="end">${y.toFixed(1)}</text>`),
    ...xs.map((x) => `<text x="${scaleX(x)}" y="196">${x}</text>`),
    ...points.map(([x, y]) => `<circle cx="${scaleX(x)}" cy="${scaleY(y)}" r="${points.length > 300 ? 1.8 : 3}"/>`),
    `<text x="179" y="214">${label}</text><text transform="translate(11 95) rotate(-90)">mean auROC</text>`,
  ];
  return createElement("div", { innerHTML: `<svg class="scatter" role="img" aria-label="auROC against ${label}" viewBox="0 0 325 220">${marks.join("")}</svg>` });
}

function createPropertyFigures(properties) {
  const axes = { width: ["Performance and width", "width, in bases"], information: ["Performance and information content", "information content, in bits"] };
  return Object.entries(properties).filter(([, { points }]) => points.length).map(([name, { points, motifs, spearman }]) => {
    const correlation = spearman === null ? "" : ` Spearman's correlation is ${formatFixed(spearman, 2)}.`;
    const sample = points.length < motifs ? `, of which ${points.length.toLocaleString("en")} are drawn` : "";
    return createFigure(`by-${name}`, axes[name][0], createScatterPlot(points, axes[name][1]), `${formatCount(motifs, "ranked motif")}${sample}.${correlation}`);
  });
}

function createFlaggedSection(doubtful) {
  if (!doubtful.length) return [];
  const rows = doubtful.slice(0, MAX_FLAGGED_ROWS).map((item) => createRow(
    createCell(createLink({ factor: item.factor }, item.factor)), createCell(item.experiment), createCell(item.platform), createCell(createBadge(item.approved)), createCell(formatReason(item), "prose")));
  const truncationNote = doubtful.length > rows.length ? ` These are ${rows.length} of ${doubtful.length.toLocaleString("en")}; each factor's page has its own.` : "";
  return [
    createElement("h2", {}, "Experiments to look at"),
    createNote(`To overrule a verdict, write yes or no in the sheet's column "approved", and run the study again.${truncationNote}`),
    createTable([createRow(...["factor", "experiment", "platform", "verdict", "reason"].map((name) => createHeader(name)))], rows, "long"),
  ];
}

function showSummaries({ doubtful, wins, tools, transfer, first_motifs, properties }) {
  const figures = createWinFigures(wins, tools);
  if (transfer.length) figures.push(createTransferFigure(transfer));
  if (first_motifs.length) figures.push(createFirstMotifFigure(first_motifs));
  figures.push(...createPropertyFigures(properties));
  getElement("whole").append(...createFlaggedSection(doubtful));
  if (figures.length) getElement("whole").append(createElement("h2", {}, "Tools and platforms"), createElement("div", { className: "panels" }, ...figures));
  getElement("whole").append(getElement("tables"));
}
