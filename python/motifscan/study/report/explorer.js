// The overview and the router. The URL hash stores the complete view state, so links can be shared.
const factors = loadJson("factors");
const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function createFactorRow(state, factor, platforms) {
  const { name, best, verdicts } = factor;
  const approved = verdicts.filter(Boolean).length;
  const verdict = approved ? true : verdicts.includes(null) ? null : false;
  const verdictCells = [createCell(`${approved} of ${verdicts.length}`, "heat"), createCell(createBadge(verdict))];
  const first = createCell(createLink({ factor: name, find: state.find }, name));
  if (!best) {
    const text = factor.motifs ? "no motif is ranked" : "no motif";
    return createRow(first, createElement("td", { className: "muted", colSpan: 3 + platforms.length }, text), ...verdictCells);
  }
  const aurocs = new Map(factor.aurocs);
  return createRow(
    first, createCell(createLogo(best.matrix)), createMotifCell({ factor: name }, best), createNearestCell(best),
    ...platforms.map((platform) => (aurocs.has(platform) ? createAurocCell(aurocs.get(platform)) : createEmptyCell())), ...verdictCells);
}

function showFactors(state, filtered) {
  getElement("title").textContent = "The best motif of each factor";
  const platforms = getUnique(factors.flatMap((factor) => (factor.aurocs ?? []).map(([platform]) => platform))).sort();
  const headers = [
    createRow(createHeader("", "", 4), ...createGroupHeaders(platforms.map(() => "mean auROC on")), createHeader("", "", 2)),
    createRow(createHeader("factor"), createHeader(""), createHeader("motif"), createHeader("nearest known"),
      ...platforms.map((platform) => createHeader(platform, getHeaderClass(platforms))), createHeader("experiments approved", "level"), createHeader("verdict")),
  ];
  showPage(state, headers, filtered, (factor) => createFactorRow(state, factor, platforms), "factor",
    "The best motif has the first overall rank, which combines every metric on every platform.");
  configureDownload("these motifs", filtered.flatMap(({ best }) => best ?? []));
}

function renderView() {
  const state = readState();
  const factorIndex = factors.findIndex(({ name }) => name === state.factor);
  const filtered = factors.filter(({ name }) => containsQuery(name, state.find));
  const links = [createLink({ find: state.find }, "All factors"), ...filtered.map(({ name }) => createLink({ factor: name, find: state.find }, name))];
  links[filtered.indexOf(factors[factorIndex]) + 1].ariaCurrent = "page";
  getElement("factor-list").replaceChildren(...links);
  getElement("find-factor").value = state.find ?? "";
  getElement("find-motif").value = state.filter ?? "";
  for (const id of ["find-motif", "node", "metric"]) getElement(id).hidden = factorIndex < 0;
  getElement("whole").hidden = factorIndex >= 0;
  getElement("agreement").replaceChildren();
  getElement("detail").replaceChildren();
  if (factorIndex < 0) showFactors(state, filtered);
  else showFactor(state, factorIndex, factors[factorIndex].motifs);
}

function updateState(changes) {
  history.replaceState(null, "", formatHash({ ...readState(), ...changes }));
  renderView();
}

getElement("find-factor").oninput = ({ target }) => updateState({ find: target.value, page: "" });
getElement("find-motif").oninput = ({ target }) => updateState({ filter: target.value, page: "" });
getElement("node").onchange = ({ target }) => updateState({ node: target.value, page: "" });
getElement("metric").onchange = ({ target }) => updateState({ metric: target.value });
addEventListener("hashchange", ({ oldURL }) => {
  renderView();
  const previousState = new URLSearchParams(new URL(oldURL).hash.slice(1));
  const isSameFactor = (previousState.get("factor") ?? undefined) === readState().factor;
  getElement(readState().motif ? "detail" : isSameFactor ? "count" : "title").scrollIntoView({ block: "nearest" });
});
showSummaries(loadJson("summaries"));
renderView();
