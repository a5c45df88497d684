// Components shared by all views. User input is inserted only as text nodes.
const PAGE_SIZE = 30;
const MATCH_QVALUE = 0.05;
const getElement = (id) => document.getElementById(id);
const loadJson = (id) => JSON.parse(getElement(id).textContent);
const formatHash = (state) => "#" + new URLSearchParams(Object.entries(state).filter(([, value]) => value));
const containsQuery = (text, query) => text.toLowerCase().includes((query ?? "").trim().toLowerCase());
const formatFixed = (value, digits = 3) => value?.toFixed(digits) ?? "";
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const getUnique = (items) => [...new Set(items)];

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.map((child) => child ?? ""));
  return node;
}
const createLink = (state, text) => createElement("a", { href: formatHash(state), title: text }, text);
const createCell = (content, className = "") => createElement("td", { className }, content);
const createHeader = (text, className = "", colSpan = 1) => createElement("th", { className, colSpan, title: text }, createElement("span", {}, text));
const createRow = (...cells) => createElement("tr", {}, ...cells);
const createNote = (text, className = "") => createElement("p", { className }, text);
const createMutedText = (text) => createElement("span", { className: "muted" }, text);

function createTable(headerRows, bodyRows, className = "") {
  const groups = [createElement("thead", {}, ...headerRows), createElement("tbody", {}, ...bodyRows)];
  return createElement("div", { className: `scroll ${className}` }, createElement("table", {}, ...groups));
}

// Creates one header for each run of equal labels.
function createGroupHeaders(labels) {
  const headers = [];
  labels.forEach((label, i) => {
    if (i && label === labels[i - 1]) headers.at(-1).colSpan += 1;
    else headers.push(createHeader(label, "group"));
  });
  return headers;
}

// `intensity` ranges from 0 (white) to 1.
function createHeatCell(text, intensity, title = "") {
  const percent = 100 * Math.min(Math.max(intensity, 0), 1) ** 1.5;
  const style = `background: color-mix(in srgb, var(--accent) ${percent}%, white); color: ${percent > 60 ? "white" : "inherit"}`;
  return createElement("td", { className: "heat", style, title }, text);
}
const createAurocCell = (auroc, title) => createHeatCell(formatFixed(auroc), 2 * auroc - 1, title);
const createEmptyCell = (title = "not tested") => createElement("td", { className: "heat muted", title }, "–");

function createBadge(approved) {
  const status = approved === null ? "undecided" : approved ? "approved" : "rejected";
  return createElement("span", { className: `badge ${status}` }, status);
}

function formatReason({ approved, suggested, reason }) {
  return approved === suggested ? reason : `the sheet says ${approved ? "yes" : "no"}; the study found: ${reason}`;
}

function decodeMatrix(matrix) {
  return Array.from({ length: matrix.length / 4 }, (_, j) => matrix.slice(4 * j, 4 * j + 4).map((n) => n / 1e5));
}

function createLogo(matrix) {
  if (!matrix) return createMutedText("model");
  const glyphs = decodeMatrix(matrix).flatMap((probabilities, j) => {
    const bits = probabilities.reduce((sum, probability) => sum + (probability && probability * Math.log2(probability)), 2);
    let bottom = 0;
    return probabilities.map((probability, base) => [40 * probability * bits, "ACGT"[base]]).sort((a, b) => a[0] - b[0]).map(([height, base]) =>
      height < 0.2 ? "" : `<use href="#base${base}" transform="matrix(22 0 0 ${-height} ${24 * j + 1} ${height - (bottom += height)})"/>`);
  });
  const innerHTML = `<svg class="logo" role="img" aria-label="logo" viewBox="0 -80 ${6 * matrix.length} 80">${glyphs.join("")}</svg>`;
  return createElement("div", { innerHTML }).firstChild;
}

const hasKnownMatch = (motif) => motif.nearest_qvalue < MATCH_QVALUE;

function formatQvalue(q) {
  if (q < 1e-99) return "q < 1e-99";
  return `q = ${q < 0.001 ? q.toExponential(0) : q.toPrecision(2)}`;
}

// Creates a cell with a second line in a smaller font.
const createTwoLineCell = (first, second, title = "") => createElement("td", { title }, first, createElement("small", { className: "muted" }, second));

function createNearestCell(motif) {
  if (!motif.nearest) return createCell("");
  const name = motif.nearest_name ?? motif.nearest;
  const qvalue = formatQvalue(motif.nearest_qvalue);
  return hasKnownMatch(motif) ? createTwoLineCell(name, qvalue, motif.nearest) : createTwoLineCell(createMutedText("no match"), `${name} has ${qvalue}`, motif.nearest);
}

const DESCRIPTIONS = {
  rank: "the order of the geometric means of a motif's ranks by each metric, dataset and platform; ties share one",
  "nearest known": `the known motif with the highest cosine similarity, and its q-value; from ${MATCH_QVALUE} up it is no match`,
  auROC: "0.5 by chance and 1 at best; it compares summits with their flanks, the best tenth of reads with that of their shuffles, or bright probes with the rest",
  auPRC: "the area under the precision-recall curve of the same test; by chance, the fraction of positives",
  "pseudo-auROC": "compares peaks with random sequences of their composition",
  centrality: "-log10 of the p-value that sites gather at the summits",
  Spearman: "the rank correlation of scores and intensities",
  "experiments approved": "those that another experiment or an outside motif confirms, or that the sheet approves",
  verdict: "a motif is approved if one of its factor's experiments is",
  "–": "not tested: there is no such dataset, the motif was learned from it, or it is wider than the reads",
};

// Lists the descriptions of the terms in the table headers.
function showLegend() {
  const headers = [...getElement("rows").tHead.querySelectorAll("th")].map((item) => item.textContent);
  const terms = Object.keys(DESCRIPTIONS).filter((term) => term === "–" || headers.some((text) => text.includes(term)));
  getElement("key").replaceChildren(...terms.map((term) => createElement("div", {}, createElement("dt", {}, term), createElement("dd", {}, DESCRIPTIONS[term]))));
}

function createMotifCell(state, { motif, tool, source }) {
  const origin = [tool, source && `from ${source}`].filter(Boolean).join(", ");
  return createTwoLineCell(createLink({ ...state, motif }, motif), origin, origin);
}

function configureDownload(label, motifs) {
  const replaceSpaces = (text) => text.replace(/\s+/g, "_");
  const exportable = motifs.filter((motif) => motif.sites);
  Object.assign(getElement("download"), { textContent: `Download ${label} (${exportable.length})`, disabled: !exportable.length });
  getElement("download").onclick = () => {
    const records = exportable.map(({ motif, name, matrix, sites }) =>
      `MOTIF ${replaceSpaces(motif)} ${replaceSpaces(name ?? "")}\nletter-probability matrix: alength= 4 w= ${matrix.length / 4} nsites= ${sites} E= 0\n` +
      decodeMatrix(matrix).map((probabilities) => probabilities.map((probability) => probability.toFixed(5)).join(" ") + "\n").join("") + "\n");
    const header = "MEME version 4\n\nALPHABET= ACGT\n\nstrands: + -\n\nBackground letter frequencies\nA 0.25 C 0.25 G 0.25 T 0.25\n\n";
    createElement("a", { href: URL.createObjectURL(new Blob([header, ...records])), download: "motifs.meme" }).click();
  };
}

// Fills the main table with one page of the items.
function showPage(state, headerRows, items, renderRow, noun, description) {
  const page = Math.max(0, Math.min(Number.parseInt(state.page) || 0, Math.ceil(items.length / PAGE_SIZE) - 1));
  const pageItems = items.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  getElement("rows").replaceChildren(createElement("thead", {}, ...headerRows), createElement("tbody", {}, ...pageItems.map(renderRow)));
  showLegend();
  const range = items.length > PAGE_SIZE ? `${page * PAGE_SIZE + 1} to ${page * PAGE_SIZE + pageItems.length} of ` : "";
  getElement("count").textContent = `${range}${formatCount(items.length, noun)}. ${description}`;
  for (const [id, target] of [["previous", page - 1], ["next", page + 1]]) {
    Object.assign(getElement(id), { hidden: items.length <= PAGE_SIZE, disabled: target < 0 || target * PAGE_SIZE >= items.length });
    getElement(id).onclick = () => (location.hash = formatHash({ ...state, page: target }));
  }
}
