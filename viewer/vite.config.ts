import { createHash } from "node:crypto";
import type { Plugin } from "vite";
import { defineConfig } from "vitest/config";

function hashOf(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

// The binary carries one file. Its policy allows that script and that style, and nothing else.
function oneFile(): Plugin {
  return {
    name: "one-file",
    enforce: "post",
    generateBundle(_, bundle) {
      const take = (ending: string): string => {
        const name = Object.keys(bundle).find((key) => key.endsWith(ending)) ?? "";
        const part = bundle[name];
        if (!part) throw new Error(`The bundle has no ${ending} file.`);
        Reflect.deleteProperty(bundle, name);
        return part.type === "chunk" ? part.code : part.source.toString();
      };
      const script = take(".js").replace(/<(?=\/script|!--)/gi, "\\x3c");
      const style = take(".css");
      const policy = [
        "default-src 'none'",
        `script-src ${hashOf(script)}`,
        `style-src ${hashOf(style)}`,
        "connect-src 'self'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
      ].join("; ");
      const source = take(".html")
        .replace("<!-- policy -->", `<meta http-equiv="Content-Security-Policy" content="${policy}" />`)
        .replace(/<link rel="stylesheet"[^>]*>/, () => `<style>${style}</style>`)
        .replace(/<script type="module"[^>]*><\/script>/, () => `<script type="module">${script}</script>`);
      this.emitFile({ type: "asset", fileName: "index.html", source });
    },
  };
}

export default defineConfig({
  plugins: [oneFile()],
  esbuild: { jsx: "automatic", jsxImportSource: "preact" },
  build: { target: "es2022", modulePreload: false },
  test: {
    include: ["tests/**/*.test.ts"],
    testTimeout: 120_000,
    hookTimeout: 180_000,
    fileParallelism: false,
  },
});
