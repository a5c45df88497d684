// The view of one factor: the agreement between its experiments, and its motifs.
const METRICS = { auroc: "auROC", auprc: "auPRC", pseudo_auroc: "pseudo-auROC", spearman: "Spearman" };
const MAX_DEFAULT_COLUMNS = 8;
const factorCache = new Map();

function loadFactor(factorIndex) {
  if (!factorCache.has(factorIndex)) {
    const data = loadJson(`factor${factorIndex}`);
    const unranked = new Set(data.datasets.filter((set) => !set.ranked).map((set) => set.dataset));
    data.motifs.forEach((motif, index) => {
      motif.index = index;
      motif.text = [motif.motif, motif.name, motif.tool, motif.source, hasKnownMatch(motif) ? motif.nearest_name : ""].join(" ");
      motif.rejected = unranked.has(motif.source);
    });
    data.columns.forEach((column, index) => (column.index = index));
    for (const set of data.datasets) set.columns = data.columns.filter((column) => column.dataset === set.dataset);
    data.byLabel = new Map(data.motifs.map((motif) => [motif.motif, motif]));
    factorCache.set(factorIndex, data);
  }
  return factorCache.get(factorIndex);
}

function formatMetricName({ protocol, metric, main }) {
  const name = METRICS[metric] ?? metric;
  return main || ["pseudo_roc", "centrality"].includes(protocol) ? name : `${name} (${protocol})`;
}
const formatMetricValue = (column, value) => formatFixed(value, column.metric === "centrality" ? 1 : 3);

function formatMetrics(data, motif, set) {
  const values = data.values[motif.index];
  const tested = set.columns.filter((column) => values[column.index] !== null);
  return tested.map((column) => `${formatMetricName(column)} ${formatMetricValue(column, values[column.index])}`).join(", ") || "not tested";
}

function createAgreementCell(pair) {
  if (!pair) return createEmptyCell();
  const control = pair.control === null ? "" : `, and ${formatFixed(pair.control)} with shuffled columns`;
  const node = createAurocCell(pair.auroc, `${pair.motif} on ${pair.target}: auROC ${formatFixed(pair.auroc)}${control}`);
  node.append(pair.held_out ? "" : "*", pair.works ? " ✓" : "");
  if (!pair.works) node.style = "color: var(--soft)";
  return node;
}

function showAgreement(state, data) {
  const { experiments, agreement } = data;
  const getPairsFrom = (platform, source) => agreement.filter((pair) => pair.source_platform === platform && pair.source === source);
  const findPair = (pairs, target) => pairs.find((pair) => pair.target_platform === target.platform && pair.target === target.experiment);
  const createSourceRow = (name, pairs, representative, ...verdict) => createRow(
    createCell(name), createCell(representative && createElement("a", { href: formatHash({ ...state, motif: representative.motif }), title: representative.motif }, createLogo(data.byLabel.get(representative.motif).matrix))),
    ...experiments.map((target) => createAgreementCell(findPair(pairs, target))), ...verdict);
  const experimentRows = experiments.map((experiment) => {
    const pairs = getPairsFrom(experiment.platform, experiment.experiment);
    return createSourceRow(experiment.experiment, pairs, findPair(pairs, experiment) ?? pairs[0], createCell(createBadge(experiment.approved)), createCell(formatReason(experiment), "prose"));
  });
  const tools = getUnique(agreement.filter((pair) => pair.source_platform === null).map((pair) => pair.source));
  const externalRows = tools.map((tool) => createSourceRow(tool, getPairsFrom(null, tool), getPairsFrom(null, tool)[0], createCell(""), createCell("from outside the study", "muted")));
  const headers = [
    createRow(createHeader("", "", 2), ...createGroupHeaders(experiments.map(({ platform }) => platform)), createHeader("", "", 2)),
    createRow(createHeader("motifs from"), createHeader(""), ...experiments.map(({ experiment }) => createHeader(experiment, getHeaderClass(experiments))), createHeader("verdict"), createHeader("reason")),
  ];
  const trainingNote = agreement.some((pair) => !pair.held_out) ? " * Measured on the data that the motif was learned from, and not ranked." : "";
  getElement("agreement").append(
    createElement("h3", {}, "Do the experiments agree?"),
    createTable(headers, [...experimentRows, ...externalRows]),
    createNote("Each cell is the highest auROC that a motif from the row reaches on the column's experiment. " +
      `✓ The motif works: it clearly beats copies with shuffled columns, and is not far behind the best motif there.${trainingNote}`, "small"),
    createElement("h3", {}, "Which motif is best?"));
}

const getHeaderClass = (columns, maxHorizontal = 4) => (columns.length > maxHorizontal ? "turned" : "level");

function explainUnranked(motif) {
  if (motif.artifact) return ["artifact", `it ${motif.artifact}`];
  if (motif.rejected) return ["rejected", "its experiment is rejected"];
  return ["–", "it was not tested on any dataset that this ranking uses"];
}

function describeNearest(motif) {
  const nearest = `${motif.nearest} ${motif.nearest_name ?? ""} (similarity ${formatFixed(motif.similarity, 2)}, ${formatQvalue(motif.nearest_qvalue)})`;
  return hasKnownMatch(motif) ? `The nearest known motif is ${nearest}.` : `No known motif matches it; the closest is ${nearest}.`;
}

function showMotif(state, data, motif) {
  const sentences = [
    motif.tool && `From ${motif.tool}.`,
    motif.source && `Learned from ${motif.source}, as motif ${motif.order} of its run.`,
    !data.rankings[0]?.ranks[motif.index] && `Not ranked: ${explainUnranked(motif)[1]}.`,
    motif.nearest && describeNearest(motif),
  ];
  const rows = data.datasets.map((set) => createRow(createCell(set.dataset), createCell(set.platform + (set.split ? ", test side" : "")), createCell(formatMetrics(data, motif, set))));
  getElement("detail").append(
    createElement("h3", {}, `${motif.motif} ${motif.name ?? ""} `, createLink({ ...state, motif: "" }, "close")),
    createElement("div", { className: "figures large" }, createLogo(motif.matrix), motif.matrix && createLogo(motif.matrix.toReversed())),
    createNote(sentences.filter(Boolean).join(" ")),
    createTable([], rows));
}

// Returns the selected metric and its columns, each with its dataset.
function selectColumns(state, data) {
  const names = { auroc: "Show auROC", auprc: "Show auPRC", all: "Show all metrics" };
  const defaultMetric = data.columns.length <= MAX_DEFAULT_COLUMNS ? "all" : "auroc";
  const metric = Object.hasOwn(names, state.metric) ? state.metric : defaultMetric;
  getElement("metric").replaceChildren(...Object.entries(names).map(([key, name]) => new Option(name, key, false, key === metric)));
  const isSelected = (column) => metric === "all" || (column.main && column.metric === metric);
  const columns = data.datasets.flatMap((set) => set.columns.filter(isSelected).map((column) => ({ ...column, set })));
  return [metric, columns];
}

function createMetricCell(data, motif, column) {
  const value = data.values[motif.index][column.index];
  if (value === null) return createEmptyCell();
  // Only an auROC has the same scale in all datasets.
  const intensity = column.set.ranked && column.metric.endsWith("auroc") ? 2 * value - 1 : 0;
  return createHeatCell(formatMetricValue(column, value), intensity, `${column.dataset}: ${formatMetrics(data, motif, column.set)}`);
}

function createMetricHeaders(metric, columns, style) {
  const formatDataset = ({ set }) => set.dataset + (set.ranked ? "" : " (rejected)");
  const groups = columns.map((column) => (metric === "all" ? formatDataset(column) : `${METRICS[metric]} on`));
  const labels = columns.map((column) => (metric === "all" ? formatMetricName(column) : formatDataset(column)));
  return [createGroupHeaders(groups), labels.map((label) => createHeader(label, style))];
}

function describeOrder(ranking, platforms) {
  if (!ranking) return "None is ranked, since none was tested on an experiment that is not rejected.";
  const basis = ranking.platform !== null ? `every metric of the ${ranking.platform} datasets` : platforms.length ? "the ranks on all platforms" : "every metric of every dataset";
  return `Rows are ordered by rank, which combines ${basis}, so the first need not have the highest auROC.`;
}

function showFactor(state, factorIndex, total) {
  const data = loadFactor(factorIndex);
  const ranking = data.rankings.find(({ platform }) => platform === state.node) ?? data.rankings[0];
  // With one platform, its ranking is the overall one.
  const platforms = data.rankings.length > 2 ? data.rankings.slice(1) : [];
  const options = platforms.map(({ platform }) => new Option(`Ranked on ${platform}`, platform, false, platform === ranking.platform));
  getElement("node").replaceChildren(new Option("Ranked overall", ""), ...options);
  getElement("node").hidden = !platforms.length;
  getElement("title").textContent = state.factor;
  showAgreement(state, data);

  const ranked = (ranking?.order ?? []).map((index) => data.motifs[index]);
  const unranked = data.motifs.filter((motif) => !ranking?.ranks[motif.index]);
  const filtered = [...ranked, ...unranked].filter((motif) => containsQuery(motif.text, state.filter));
  const selectedIds = new Set((state.picked ?? "").split("\t").filter(Boolean));
  const createCheckbox = ({ motif }) => createElement("input", { type: "checkbox", checked: selectedIds.has(motif), ariaLabel: `Choose ${motif}`, onchange() {
    selectedIds[this.checked ? "add" : "delete"](motif);
    updateState({ picked: [...selectedIds].join("\t") });
  } });
  const createRankCell = (motif) => {
    const [label, title] = explainUnranked(motif);
    const rank = ranking?.ranks[motif.index];
    return rank ? createCell(rank, "number") : createElement("td", { className: "number muted", title }, label);
  };
  const [metric, columns] = selectColumns(state, data);
  const style = getHeaderClass([...platforms, ...columns], 6);
  const [groups, labels] = createMetricHeaders(metric, columns, style);
  const headers = [
    createRow(createHeader("", "", 5), ...createGroupHeaders(platforms.map(() => "rank on")), ...groups),
    createRow(createHeader(""), createHeader("rank", "number"), createHeader(""), createHeader("motif"), createHeader("nearest known"),
      ...platforms.map(({ platform }) => createHeader(platform, style)), ...labels),
  ];
  const createMotifRow = (motif) => createRow(
    createCell(createCheckbox(motif)), createRankCell(motif), createCell(createLogo(motif.matrix)), createMotifCell(state, motif), createNearestCell(motif),
    ...platforms.map(({ ranks }) => createCell(ranks[motif.index] ?? "–", "heat")),
    ...columns.map((column) => createMetricCell(data, motif, column)));
  const omitted = total > data.motifs.length ? ` ${formatCount(total - data.motifs.length, "weaker motif")} did not fit on this page.` : "";
  showPage(state, headers, filtered, createMotifRow, "motif", data.motifs.length ? describeOrder(ranking, platforms) + omitted : "");
  configureDownload(selectedIds.size ? "the chosen" : "all listed", selectedIds.size ? data.motifs.filter(({ motif }) => selectedIds.has(motif)) : filtered);
  if (data.byLabel.has(state.motif)) showMotif(state, data, data.byLabel.get(state.motif));
}
