// Light or dark, as the system is until the user chooses.
import { isDark } from "./state";

export function setDark(wantsDark: boolean): void {
  document.documentElement.dataset.theme = wantsDark ? "dark" : "light";
  isDark.value = wantsDark;
}

export function chooseTheme(wantsDark: boolean): void {
  setDark(wantsDark);
  try {
    localStorage.setItem("theme", wantsDark ? "dark" : "light");
  } catch {
    // With storage switched off, the choice lasts as long as the page.
  }
}

export function followTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (): void => {
    try {
      setDark((localStorage.getItem("theme") ?? (system.matches ? "dark" : "")) === "dark");
    } catch {
      setDark(system.matches);
    }
  };
  system.addEventListener("change", apply);
  apply();
}
