import { fileURLToPath } from "node:url"
import { defineConfig } from "vitest/config"
import manifest from "./package.json" with { type: "json" }

// Tests import the package by name, as users do, and get its source.
const alias = Object.entries(manifest.exports).map(([entry, built]) => ({
  find: new RegExp(`^${manifest.name}${entry.slice(1)}$`),
  replacement: fileURLToPath(new URL(built.replace(/^\.\/dist\/(.*)\.js$/, "./src/$1.ts"), import.meta.url))
}))

const core = ["src/errors/**", "src/policies/**", "src/writes/**"]

export default defineConfig({
  resolve: { alias },
  test: {
    include: ["test/**/*.test.ts"],
    // Much of the time goes on waiting for servers and child processes, so no core is kept free.
    maxWorkers: "100%",
    // Loading the packages anew would cost every file more than a second.
    isolate: false,
    setupFiles: ["test/support/betweenFiles.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    coverage: {
      include: core,
      reporter: ["text"],
      thresholds: Object.fromEntries(core.map((folder) => [folder, { branches: 95 }]))
    }
  }
})
