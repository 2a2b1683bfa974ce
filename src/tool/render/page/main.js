// The start of it all.

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  system.onchange = () => (dataset.theme = system.matches ? "dark" : "light");
  system.onchange();
  byId("theme").onclick = () => (dataset.theme = dataset.theme === "dark" ? "light" : "dark");
}

startTheme();
byId("report").hidden = false;
byId("text").open = false;
showHeader();
showDiagnosis();
showFigures();
showAccounts();
showFindings();
startTable();
showFootprint();
startFlame();
startChart();
