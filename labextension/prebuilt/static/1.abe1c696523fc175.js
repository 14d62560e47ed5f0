"use strict";(self.rspackChunkjupyter_llm=self.rspackChunkjupyter_llm||[]).push([[1],{31(e,r,o){var t=o(29),n=o.n(t),a=o(30),p=(o.n(a))()(n());p.push([e.id,`.jp-LLM-completion {
  flex: none;
  margin-top: auto;
  padding: 6px 10px;
  border-top: 1px solid rgb(128 128 128 / 35%);
  font-size: 12px;
}

.jp-LLM-completion label {
  display: flex;
  align-items: center;
  gap: 6px;
  cursor: pointer;
}

.jp-LLM-completion input {
  margin: 0;
  accent-color: var(--jp-brand-color1);
}

.jp-LLM-completion p {
  margin: 0;
  color: var(--jp-ui-font-color2);
  overflow-wrap: anywhere;
}
`,""]),o.d(r,{},{A:p})},28(e,r,o){var t=o(29),n=o.n(t),a=o(30),p=(o.n(a))()(n());p.push([e.id,`/* The kernel sends the style of its widgets and turns, with the --llm colours. This is the frame around them. */
.jp-LLM-sidebar,
.jp-LLM-tabs,
.jp-LLM-tabs > [role='tabpanel'],
.jp-LLM-talk {
  display: flex;
  flex: 1;
  flex-direction: column;
  min-height: 0;
}

.jp-LLM-sidebar {
  min-width: var(--jp-sidebar-min-width);
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
}

.jp-LLM-sidebar [hidden] {
  display: none !important;
}

.jp-LLM-heading {
  flex: none;
  padding: 10px 10px 2px;
}

.jp-LLM-heading h2 {
  margin: 0;
  overflow: hidden;
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size0);
  font-weight: 600;
  letter-spacing: 1px;
  text-overflow: ellipsis;
  text-transform: uppercase;
  white-space: nowrap;
}

.jp-LLM-heading p {
  margin: 8px 0 4px;
  padding: 4px 8px;
  border-left: 3px solid var(--jp-brand-color1);
  background: rgb(128 128 128 / 13%);
  font-size: 12px;
  line-height: 1.45;
  overflow-wrap: anywhere;
}

.jp-LLM-heading p:empty {
  display: none;
}

.jp-LLM-tabs > [role='tablist'] {
  display: flex;
  flex: none;
  padding: 0 4px;
  border-bottom: 1px solid var(--llm-line);
}

.jp-LLM-tabs [role='tab'] {
  flex: 1 1 auto;
  max-width: 110px;
  padding: 6px 0;
  border: 0;
  border-bottom: 2px solid transparent;
  border-radius: 0;
  background: none;
  color: var(--llm-quiet);
  font: inherit;
  cursor: pointer;
}

.jp-LLM-tabs [role='tab'][aria-selected='true'] {
  border-bottom-color: var(--llm-accent);
  color: inherit;
}

.jp-LLM-widgets {
  flex: 1;
  padding: 12px 10px;
  overflow: hidden auto;
}

.jp-LLM-tabs footer {
  flex: none;
  margin-top: auto;
  padding: 4px 5px;
  border-top: 1px solid var(--llm-line);
}

.jp-LLM-chat > .jp-LLM-widgets {
  flex: none;
  padding: 0;
}

.jp-LLM-chat .jupyter-widgets.llm-welcome {
  margin: 12px 10px 0;
}

.jp-LLM-log {
  flex: 1;
  padding: 6px 10px 0;
  overflow: hidden auto;
}

.jp-LLM-talk > [role='status']:not(:empty) {
  max-height: 30%;
  padding: 4px 10px;
  overflow-y: auto;
}

.jp-LLM-actions {
  display: flex;
  align-items: baseline;
  padding: 4px 5px 0;
}

.jp-LLM-actions > span {
  padding-left: 5px;
}

.jp-LLM-actions > :last-child {
  margin-left: auto;
}

.jp-LLM-composer {
  margin: 4px 10px 10px;
  padding: 6px;
  border: 1px solid var(--llm-line);
  border-radius: 8px;
  background: var(--llm-field);
}

.jp-LLM-composer:has(textarea:focus) {
  border-color: var(--llm-accent);
}

.llm-panel .jp-LLM-composer textarea {
  display: block;
  box-sizing: border-box;
  width: 100%;
  max-height: 30vh;
  padding: 2px 4px;
  border: 0;
  outline: none !important;
  background: none;
  color: inherit;
  font: inherit;
  resize: none;
}

.jp-LLM-composer > :last-child {
  display: flex;
  justify-content: space-between;
  margin-top: 4px;
}

.jp-LLM-composer select {
  width: 80px;
  border: 0;
  background: var(--llm-field);
  color: var(--llm-quiet);
  font: inherit;
  font-size: 12px;
  cursor: pointer;
}

.jp-LLM-chips {
  max-height: 35vh;
  overflow-y: auto;
}

.jp-LLM-chips > div {
  display: flex;
  align-items: baseline;
  margin-bottom: 4px;
  padding-left: 6px;
  border-radius: 4px;
  background: var(--llm-tint);
}

.jp-LLM-chips details {
  flex: 1;
  min-width: 0;
}

.jp-LLM-chips summary {
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: nowrap;
}

.jp-LLM-chips pre {
  margin: 2px 0 6px;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}

.jp-LLM-fix {
  padding: 4px 0 0
    calc(var(--jp-cell-prompt-width) + var(--jp-cell-collapser-width));
}

.jp-LLM-fix button,
.jp-LLM-proposal button {
  padding: 3px 10px;
  border: 1px solid var(--jp-border-color1);
  border-radius: 4px;
  background: var(--jp-layout-color1);
  color: var(--jp-content-link-color);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  cursor: pointer;
}

.jp-LLM-fix button:disabled {
  cursor: progress;
  opacity: 0.5;
}

.jp-LLM-explanation {
  margin-left: var(--jp-cell-collapser-width);
  padding-top: 8px;
}

.jp-LLM-proposal pre {
  margin: 0 0 6px;
  padding: 6px 8px;
  border: 1px dashed var(--jp-border-color1);
  white-space: pre-wrap;
}

.jp-LLM-proposal footer {
  display: flex;
  gap: 8px;
  align-items: center;
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size1);
}

.jp-LLM-status {
  padding: 0 6px;
  border: 0;
  background: none;
  color: var(--jp-ui-font-color1);
  cursor: pointer;
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
}
`,""]),o.d(r,{},{A:p})},30(e){e.exports=function(e){var r=[];return r.toString=function(){return this.map(function(r){var o="",t=void 0!==r[5];return r[4]&&(o+="@supports (".concat(r[4],") {")),r[2]&&(o+="@media ".concat(r[2]," {")),t&&(o+="@layer".concat(r[5].length>0?" ".concat(r[5]):""," {")),o+=e(r),t&&(o+="}"),r[2]&&(o+="}"),r[4]&&(o+="}"),o}).join("")},r.i=function(e,o,t,n,a){"string"==typeof e&&(e=[[null,e,void 0]]);var p={};if(t)for(var i=0;i<this.length;i++){var l=this[i][0];null!=l&&(p[l]=!0)}for(var s=0;s<e.length;s++){var d=[].concat(e[s]);t&&p[d[0]]||(void 0!==a&&(void 0===d[5]||(d[1]="@layer".concat(d[5].length>0?" ".concat(d[5]):""," {").concat(d[1],"}")),d[5]=a),o&&(d[2]&&(d[1]="@media ".concat(d[2]," {").concat(d[1],"}")),d[2]=o),n&&(d[4]?(d[1]="@supports (".concat(d[4],") {").concat(d[1],"}"),d[4]=n):d[4]="".concat(n)),r.push(d))}},r}},29(e){e.exports=function(e){return e[1]}},22(e){var r=[];function o(e){for(var o=-1,t=0;t<r.length;t++)if(r[t].identifier===e){o=t;break}return o}function t(e,t){for(var n={},a=[],p=0;p<e.length;p++){var i=e[p],l=t.base?i[0]+t.base:i[0],s=n[l]||0,d="".concat(l," ").concat(s);n[l]=s+1;var c=o(d),u={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==c)r[c].references++,r[c].updater(u);else{var f=function(e,r){var o=r.domAPI(r);return o.update(e),function(r){r?(r.css!==e.css||r.media!==e.media||r.sourceMap!==e.sourceMap||r.supports!==e.supports||r.layer!==e.layer)&&o.update(e=r):o.remove()}}(u,t);t.byIndex=p,r.splice(p,0,{identifier:d,updater:f,references:1})}a.push(d)}return a}e.exports=function(e,n){var a=t(e=e||[],n=n||{});return function(e){e=e||[];for(var p=0;p<a.length;p++){var i=o(a[p]);r[i].references--}for(var l=t(e,n),s=0;s<a.length;s++){var d=o(a[s]);0===r[d].references&&(r[d].updater(),r.splice(d,1))}a=l}}},24(e){var r={};e.exports=function(e,o){var t=function(e){if(void 0===r[e]){var o=document.querySelector(e);if(window.HTMLIFrameElement&&o instanceof window.HTMLIFrameElement)try{o=o.contentDocument.head}catch(e){o=null}r[e]=o}return r[e]}(e);if(!t)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");t.appendChild(o)}},26(e){e.exports=function(e){var r=document.createElement("style");return e.setAttributes(r,e.attributes),e.insert(r,e.options),r}},25(e,r,o){e.exports=function(e){var r=o.nc;r&&e.setAttribute("nonce",r)}},23(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var r=e.insertStyleElement(e);return{update:function(o){var t,n,a;t="",o.supports&&(t+="@supports (".concat(o.supports,") {")),o.media&&(t+="@media ".concat(o.media," {")),(n=void 0!==o.layer)&&(t+="@layer".concat(o.layer.length>0?" ".concat(o.layer):""," {")),t+=o.css,n&&(t+="}"),o.media&&(t+="}"),o.supports&&(t+="}"),(a=o.sourceMap)&&"u">typeof btoa&&(t+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),e.styleTagTransform(t,r,e.options)},remove:function(){var e;null===(e=r).parentNode||e.parentNode.removeChild(e)}}}},27(e){e.exports=function(e,r){if(r.styleSheet)r.styleSheet.cssText=e;else{for(;r.firstChild;)r.removeChild(r.firstChild);r.appendChild(document.createTextNode(e))}}},21(e,r,o){var t=o(22),n=o.n(t),a=o(23),p=o.n(a),i=o(24),l=o.n(i),s=o(25),d=o.n(s),c=o(26),u=o.n(c),f=o(27),x=o.n(f),m=o(28),h={};h.styleTagTransform=x(),h.setAttributes=d(),h.insert=l().bind(null,"head"),h.domAPI=p(),h.insertStyleElement=u(),n()(m.A,h),m.A&&m.A.locals&&m.A.locals;var L=o(31),v={};v.styleTagTransform=x(),v.setAttributes=d(),v.insert=l().bind(null,"head"),v.domAPI=p(),v.insertStyleElement=u(),n()(L.A,v),L.A&&L.A.locals&&L.A.locals}}]);