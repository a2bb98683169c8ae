import { defineConfig } from "vite";

// One bundle, so that a page that outlives an upgrade never asks for a part that is gone.
// A test holds it to its compressed size.
export default defineConfig({ build: { chunkSizeWarningLimit: 800, license: { fileName: "licences.txt" } } });
