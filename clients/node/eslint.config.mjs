import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["build"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["release/*.ts"], extends: [typescript.configs.recommended] },
  {
    files: ["src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
