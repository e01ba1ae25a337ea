local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local t = {}
for i = 1, 12 do t[i] = (i * 7919) % 31 end
table.sort(t, function(a, b) return a > b end)
table.insert(t, 3, fib(5)); table.remove(t, 1)
print(table.concat(t, ","), #t, table.unpack(t, 2, 4))
local text = ("one two  three"):gsub("(%w+)%s*", "<%1>")
print(text:upper():rep(2, "-"), text:find("t.-o"), text:byte(1, 3), text:sub(-4))
print(string.format("%5d %-6s %q %x %.2f", 42, "ab", "a\nb", 255, 2 / 3))
print(string.unpack("<i2z>I3", string.pack("<i2z>I3", -2, "hi", 70000)))
print(utf8.char(72, 228, 8364), utf8.len("häß€"), utf8.offset("häß€", 3))
print(7 // 2, -7 % 3, 1 << 40, 0xff ~ 0x0f, 2 ^ 10, math.max(3, 9), tonumber("z", 36), "10" + 1)
local co = coroutine.wrap(function(...) for i = 1, select("#", ...) do coroutine.yield(i) end end)
print(co("a", "b"), co(), pcall(error, { code = 1 }) == false, pcall(function() return t.x.y end))
local object = setmetatable({}, { __index = function(_, key) return key .. "!" end })
do local closed <close> = setmetatable({}, { __close = function() print(object.done) end }) end
local n = 0
repeat n = n + 1; if n == 2 then goto again end; t["k" .. n] = n and not t[n] or n; ::again:: until n > 5
while n > 0 do n = n - 2; if n == 2 then break end end
print(load(string.dump(load("local a, b = ... return a * b + 0.5")))(6, 7))
