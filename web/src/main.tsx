import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import "./styles/base.css";
import "./styles/pages.css";
import "./styles/overview.css";
import "./styles/run.css";
import "./styles/steering.css";
import "./styles/diff.css";

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
